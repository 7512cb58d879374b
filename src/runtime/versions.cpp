// Making versions and throwing them away.
#include <unistd.h>

#include "cpython/memory/memory.h"
#include "cpython/memory/pacing.h"
#include "runtime/engine.h"
#include "runtime/generators.h"
#include "runtime/insight/journal.h"

namespace ktjit::runtime {
namespace {

// A caller's compilation asks for its callees' quiet versions, each on the C stack.
constexpr int kMaxNesting = 4;
// After this, a compilation lets the program run for as long, before it takes its next step.
constexpr Clock::duration kWorkBeforePause = std::chrono::milliseconds(3);
// A version of fewer instructions is slow only while the compiler itself is being paged in.
constexpr int kSmallVersion = 100;
// A draft that has waited so long is in the way of others, and its code no longer hot.
constexpr Clock::duration kLifeOfDraft = std::chrono::milliseconds(200);

// How long a place that has lost its version waits for the next one, in events.
int back_off(int rounds) { return rounds < 6 ? 0 : 16 << std::min((rounds - 6) / 2, 12); }

}  // namespace

Clock::duration Engine::time_used() {
  Clock::duration before = std::exchange(process_time_, read_clock(CLOCK_PROCESS_CPUTIME_ID));
  return time_used_ += std::max(process_time_ - before, Clock::duration{});
}

// Compiling may take a fixed sum and then a share of the time.
bool Engine::can_afford_compiling() {
  using namespace std::chrono_literals;
  return settings.eager || settings.switches.verify ||
         statistics.compiling < 20ms + time_used() / 4;
}

// The aim is 10 MB and a tenth of what the program needs. This part of it is what can be counted.
double Engine::memory_spent() const {
  constexpr double kFree = 1 << 20;
  constexpr double kShare = 15;
  double used = static_cast<double>(lasting_bytes() + space_.used()) - kFree;
  return used <= 0 ? 0 : used / (kFree + static_cast<double>(cpython::peak_bytes()) / kShare);
}

bool Engine::is_thrifty() const {
  constexpr double kMuch = 0.4;
  return !settings.eager && !settings.switches.verify && memory_spent() > kMuch;
}

void Engine::name_code(const void* start, size_t size, const std::string& name) const {
  if (settings.names_code) PyUnstable_WritePerfMapEntry(start, size, name.c_str());
}

Version* Engine::compile(Code& code, frontend::Request request) {
  bool allowed = enabled_ && code.rounds < jit::kMaxRounds &&
                 (settings.limit < 0 || statistics.compiled < settings.limit) &&
                 !cpython::monitoring::others_listen_to(code.code);
  if (!allowed) return nullptr;
  bool is_quiet = request.kind == Version::Kind::Quiet;
  if (!is_quiet && is_drafting(code, request.index))
    return Clock::now() < draft_.resting_until ? nullptr : work_on(std::move(draft_));
  if (!nesting_ && draft_.version && Clock::now() > draft_.resting_until + kLifeOfDraft)
    drop_draft();
  if (!nesting_) sweep();
  auto is_entry = [](const auto& version) { return version->kind != Version::Kind::Quiet; };
  // Withdrawing takes all of the code, and so it would take its other loops.
  request.picks_timed_loops = !is_quiet && code.flow.loops.size() == 2 &&
                              !code.bytecode.is_generator &&
                              std::ranges::none_of(code.versions, is_entry) &&
                              !(draft_.version && &draft_.version->code == &code);
  if (is_thrifty()) request.room = jit::kMaxValuesWhenThrifty;
  auto version = std::make_unique<Version>(*this, code, request, space_.new_cell());
  version->born = clock;
  return work_on(
      {std::move(version), std::make_unique<jit::Compilation>(*this, request, settings.switches)});
}

// Gives the version if this has finished it.
Version* Engine::work_on(Draft draft) {
  using enum jit::Compilation::Progress;
  Version& version = *draft.version;
  jit::Compiled& compiled = version.compiled;
  bool is_quiet = version.kind == Version::Kind::Quiet;
  bool may_pause = !is_quiet && !draft_.version && !settings.eager && !settings.switches.verify;
  journal::Compiling compiling(version.code);
  Clock::duration start = read_clock(CLOCK_THREAD_CPUTIME_ID);
  // The time of day is the cheaper to ask for, but it also passes while others have the processor.
  auto is_due = [&, earliest = Clock::now() + kWorkBeforePause] {
    return compiled.assumptions.instructions > kSmallVersion && Clock::now() > earliest &&
           read_clock(CLOCK_THREAD_CPUTIME_ID) - start > kWorkBeforePause;
  };
  nesting_++;
  jit::Compilation::Progress progress{};
  do {
    progress = draft.compilation->step({space_, stubs, version.cell}, compiled);
  } while (progress == Unfinished && !(may_pause && is_due()));
  Clock::duration spent = read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
  if (!--nesting_) statistics.compiling += spent;
  statistics.longest_pause = std::max(statistics.longest_pause, spent);
  draft.spent += spent;
  std::vector<ktree::Edge*> edges = std::exchange(compiled.assumptions.edges, {});
  // A store that this or a callee's version makes to a global may have made a folded name diverge.
  bool is_outdated = progress != Declined && !std::ranges::all_of(edges, &ktree::Edge::holds);
  bool goes_on = progress != Declined && !is_outdated;
  for (ktree::Edge* edge : goes_on ? edges : std::span<ktree::Edge*>()) version.depend_on(*edge);
  bool pauses = goes_on && progress == Unfinished;
  if (settings.log) {
    const char* outcome = pauses ? "paused" : goes_on ? "compiled" : "declined";
    dprintf(STDERR_FILENO, "ktjit: %s %s%s: %d instructions, %zu bytes, %ld us\n", outcome,
            version.name.c_str(), is_quiet ? " (quiet)" : "", compiled.assumptions.instructions,
            compiled.code.size, static_cast<long>(draft.spent / std::chrono::microseconds(1)));
  }
  if (pauses) {
    draft.resting_until = Clock::now() + spent;
    draft_ = std::move(draft);
    return nullptr;
  }
  if (goes_on) return publish(std::move(draft.version));
  statistics.declined++;
  version.code.rounds += is_outdated;
  free_space_of(version);
  return nullptr;
}

Version* Engine::publish(std::unique_ptr<Version> version) {
  Code& code = version->code;
  const jit::Compiled& compiled = version->compiled;
  name_code(compiled.code.start, compiled.code.size,
            "py::" + version->name + ":" + std::string(cpython::text_of(code.code->co_filename)));
  journal::compiled(*version);
  statistics.compiled++;
  statistics.instructions += compiled.assumptions.instructions;
  statistics.code_bytes += static_cast<long>(compiled.code.size);
  version->cell->expected = idle_;
  ktree::Namespace* globals = tree_.module_node(code.globals);
  ktree::Namespace* builtins = tree_.module_node(code.builtins);
  if (globals && builtins) {
    version->globals = globals->dict;
    version->builtins = builtins->dict;
    version->locals = code.names_are_global ? globals->dict : nullptr;
  }
  if (version->kind != Version::Kind::Quiet) code.gate(version->index).version = version.get();
  if (version->kind == Version::Kind::Call) {
    int count = code.bytecode.parameters;
    if (code.has_simple_parameters && count <= x64::kArgumentsInRegisters)
      code.direct_count = count;
  }
  code.trial.reset(code);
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
  if (&version == draft_.version.get()) return drop_draft();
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
  if (version.kind == Version::Kind::Call) code.direct_count = -1;
  code.trial.reset(code);
  auto owned = std::ranges::find(code.versions, &version, &std::unique_ptr<Version>::get);
  retired_.push_back(std::move(*owned));
  code.versions.erase(owned);
  version.valid.change(0);
}

// An edge that is telling its dependents may lie in a unit that the version keeps.
void Engine::drop_draft() {
  if (!draft_.version) return;
  draft_.version->leave_edges();
  draft_.version->code.rounds += enabled_;
  draft_.version->cell->expected = jit::Cell::kInvalid;
  retired_.push_back(std::move(draft_.version));
  draft_ = {};
}

void Engine::retire_all() {
  drop_draft();
  while (!live_.empty()) retire(**live_.begin());
}

void Engine::free_space_of(const Version& version) {
  space_.free(version.compiled.code.pages);
  space_.free(version.cell);
}

void Engine::sweep() {
  std::erase_if(retired_, [&](const std::unique_ptr<Version>& version) {
    if (version->cell->active) return false;
    statistics.code_bytes -= static_cast<long>(version->compiled.code.size);
    free_space_of(*version);
    return true;
  });
}

}  // namespace ktjit::runtime
