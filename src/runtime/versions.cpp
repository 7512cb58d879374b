// Making versions and throwing them away.
#include <unistd.h>

#include "cpython/memory/memory.h"
#include "runtime/engine.h"
#include "runtime/generators.h"
#include "runtime/insight/journal.h"

namespace ktjit::runtime {
namespace {

// A caller's compilation asks for its callees' quiet versions, each on the C stack.
constexpr int kMaxNesting = 4;

// How long a place that has lost its version waits for the next one, in events.
int back_off(int rounds) { return rounds < 6 ? 0 : 16 << std::min((rounds - 6) / 2, 12); }

// Unlike the time of day, it stands still while a program sleeps or others have the processor.
Clock::duration processor_time(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

Clock::duration Engine::time_used() {
  Clock::duration before = std::exchange(process_time_, processor_time(CLOCK_PROCESS_CPUTIME_ID));
  return time_used_ += std::max(process_time_ - before, Clock::duration{});
}

// Compiling may take a fixed sum and then a share of the time.
bool Engine::can_afford_compiling() {
  using namespace std::chrono_literals;
  return settings.eager || statistics.compiling < 20ms + time_used() / 4;
}

void Engine::name_code(const void* start, size_t size, const std::string& name) const {
  if (settings.names_code) PyUnstable_WritePerfMapEntry(start, size, name.c_str());
}

Version* Engine::compile(Code& code, const frontend::Request& request) {
  bool allowed = enabled_ && code.rounds < jit::kMaxRounds &&
                 (settings.limit < 0 || statistics.compiled < settings.limit) &&
                 !cpython::monitoring::others_listen_to(code.code);
  if (!allowed) return nullptr;
  journal::Compiling compiling(code);
  Clock::duration start = processor_time(CLOCK_THREAD_CPUTIME_ID);
  int outer = nesting_++;
  if (!outer) sweep();
  auto version = std::make_unique<Version>(*this, code, request, space_.new_cell());
  jit::Compiled& compiled = version->compiled;
  bool done =
      jit::compile(*this, request, settings.switches, {space_, stubs, version->cell}, compiled);
  Clock::duration spent = processor_time(CLOCK_THREAD_CPUTIME_ID) - start;
  nesting_ = outer;
  if (!outer) statistics.compiling += spent;
  statistics.longest_pause = std::max(statistics.longest_pause, spent);
  std::vector<ktree::Edge*> edges = std::move(compiled.assumptions.edges);
  // A store that this or a callee's version makes to a global may have made a folded name diverge.
  done = done && std::ranges::all_of(edges, &ktree::Edge::holds);
  if (settings.log) {
    dprintf(STDERR_FILENO, "ktjit: %s %s%s: %d instructions, %zu bytes, %ld us\n",
            done ? "compiled" : "declined", version->name.c_str(),
            request.kind == Version::Kind::Quiet ? " (quiet)" : "",
            compiled.assumptions.instructions, compiled.code.size,
            static_cast<long>(spent / std::chrono::microseconds(1)));
  }
  if (!done) {
    statistics.declined++;
    space_.free(compiled.code.pages);
    space_.free(version->cell);
    if (compiled.code.size) code.rounds++;
    return nullptr;
  }
  for (ktree::Edge* edge : edges) version->depend_on(*edge);
  name_code(compiled.code.start, compiled.code.size,
            "py::" + version->name + ":" + std::string(cpython::text_of(code.code->co_filename)));
  journal::compiled(*version);
  statistics.compiled++;
  statistics.instructions += compiled.assumptions.instructions;
  statistics.code_bytes += static_cast<long>(compiled.code.size);
  version->cell->expected = idle_;
  version->born = clock;
  ktree::Namespace* globals = tree_.module_node(code.globals);
  ktree::Namespace* builtins = tree_.module_node(code.builtins);
  if (globals && builtins) {
    version->globals = globals->dict;
    version->builtins = builtins->dict;
    version->locals = code.names_are_global ? globals->dict : nullptr;
  }
  if (request.kind != Version::Kind::Quiet) code.gate(request.index).version = version.get();
  if (request.kind == Version::Kind::Call) {
    code.entry = compiled.code.start;
    int count = code.bytecode.parameters;
    if (code.has_simple_parameters && count <= x64::kArgumentsInRegisters)
      code.direct_count = count;
  }
  live_.insert(version.get());
  return code.versions.emplace_back(std::move(version)).get();
}

std::optional<jit::QuietVersion> Engine::quiet_version(jit::Unit& unit,
                                                       const jit::Signature& signature) {
  auto& code = static_cast<Code&>(unit);
  Version* found = nullptr;
  int others = 0;
  for (const auto& version : code.versions) {
    if (version->kind != Version::Kind::Quiet) continue;
    others++;
    if (version->signature == signature) found = version.get();
  }
  bool general = std::ranges::count(signature, jit::Parameter{}) == std::ssize(signature);
  if (!found && !code.escapes && !code.is_compiling_quietly && code.sites_seen &&
      nesting_ < kMaxNesting &&
      (general || (others < jit::kMaxQuietVersions && !code.needs_generality))) {
    code.is_compiling_quietly = true;
    found = compile(code, {unit, Version::Kind::Quiet, 0, signature});
    code.is_compiling_quietly = false;
    code.escapes = !found && (general || !code.needs_generality);
  }
  if (!found) return std::nullopt;
  return jit::QuietVersion{found->compiled.code.start, found->compiled.assumptions.result,
                           &found->valid};
}

// The code stays in place for activations that are in an escape, which exit when they come back.
void Engine::retire(Version& version) {
  if (!live_.erase(&version)) return;
  Code& code = version.code;
  if (settings.log) dprintf(STDERR_FILENO, "ktjit: discarded %s\n", version.name.c_str());
  journal::discarded(version);
  statistics.invalidated++;
  code.rounds += !settings.force_invalidation && enabled_ && !cpython::is_memory_traced();
  version.leave_edges();
  if (code.bytecode.is_generator) forget_resumes(version);
  version.cell->expected = jit::Cell::kInvalid;
  if (version.kind != Version::Kind::Quiet) {
    Gate& gate = code.gate(version.index);
    gate.version = nullptr;
    gate.count = -back_off(code.rounds);
  }
  if (version.kind == Version::Kind::Call) code.entry = stubs.uncompiled, code.direct_count = -1;
  auto owned = std::ranges::find(code.versions, &version, &std::unique_ptr<Version>::get);
  retired_.push_back(std::move(*owned));
  code.versions.erase(owned);
  version.valid.change(0);
}

void Engine::retire_all() {
  while (!live_.empty()) retire(**live_.begin());
}

void Engine::sweep() {
  std::erase_if(retired_, [&](const std::unique_ptr<Version>& version) {
    if (version->cell->active) return false;
    statistics.code_bytes -= static_cast<long>(version->compiled.code.size);
    space_.free(version->compiled.code.pages);
    space_.free(version->cell);
    return true;
  });
}

}  // namespace ktjit::runtime
