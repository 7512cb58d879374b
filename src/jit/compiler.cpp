#include "jit/compiler.h"

#include <unistd.h>

#include <cstdio>
#include <new>
#include <stdexcept>

#include "cpython/layout.h"
#include "jit/ir/text.h"
#include "jit/passes/passes.h"

namespace ktjit::jit {
namespace {

struct Pass {
  std::string_view name;
  bool optional;
  void (*run)(ir::Graph& graph, const Switches& switches);
};

template <auto Run>
void plainly(ir::Graph& graph, const Switches& /*switches*/) {
  Run(graph);
}

void form_streams(ir::Graph& graph, const Switches& switches) {
  passes::form_streams(graph, {x64::widest_vectors(switches.runs("avx512")),
                               reinterpret_cast<int64_t>(cpython::no_box())});
}

void count_references(ir::Graph& graph, const Switches& /*switches*/) {
  passes::count_references(graph, {cpython::layout.overwritten_locals_survive});
}

constexpr Pass kPipeline[] = {
    {"phis", false, plainly<passes::simplify_phis>},
    {"reuse", true, plainly<passes::reuse_values>},
    {"streams", true, form_streams},
    {"bounds", true, plainly<passes::remove_bounds_checks>},
    {"dead-code", true, plainly<passes::remove_dead_code>},
    {"references", false, count_references},
    {"conditions", true, plainly<passes::fuse_conditions>},
    {"dead-code", true, plainly<passes::remove_dead_code>},
};

void dump(const Unit& unit, std::string_view heading, const ir::Graph& graph) {
  dprintf(STDERR_FILENO, "ktjit: %s: %s\n%s",
          std::string(cpython::text_of(unit.code->co_qualname)).c_str(),
          std::string(heading).c_str(), ir::print(graph).c_str());
}

// A fault that the verifier finds must not go unnoticed by the test that asked for it.
void check(const Unit& unit, std::string_view stage, ir::Graph& graph) {
  std::string fault = ir::verify(graph);
  if (fault.empty()) return;
  dump(unit, "after " + std::string(stage) + ", " + fault, graph);
  std::abort();
}

}  // namespace

// Builds the graph, or runs the next pass over it.
bool Compilation::refine(frontend::Assumptions& assumptions) {
  std::string_view stage = "building";
  if (graph_) {
    const Pass& pass = kPipeline[passes_done_++];
    if (pass.optional && !switches_.runs(pass.name)) return true;
    pass.run(*graph_, switches_);
    stage = pass.name;
  } else {
    request_.inline_calls = switches_.runs("inlining");
    request_.peel_loops = switches_.runs("peeling");
    graph_ = frontend::build(arena_, environment_, request_, assumptions);
  }
  if (graph_ && switches_.verify) check(request_.unit, stage, *graph_);
  return graph_;
}

bool Compilation::emit(x64::Target target, Compiled& out) {
  if (switches_.dump) dump(request_.unit, "final IR", *graph_);
  target.escapes = out.assumptions.escapes;
  target.spill_everything = switches_.spill;
  target.force_exits = switches_.force_exits;
  std::optional<x64::MachineCode> code = x64::emit(*graph_, target, out.exits);
  if (code) out.code = *code;
  return code.has_value();
}

Compilation::Progress Compilation::step(const x64::Target& target, Compiled& out) noexcept {
  using enum Progress;
  try {
    if (passes_done_ == std::size(kPipeline)) return emit(target, out) ? Finished : Declined;
    return refine(out.assumptions) ? Unfinished : Declined;
  } catch (const std::bad_alloc&) {
    PyErr_Clear();
    return Declined;
  } catch (const std::logic_error& error) {
    if (!switches_.verify) return Declined;
    dprintf(STDERR_FILENO, "ktjit: a fault in the compiler: %s\n", error.what());
    std::abort();
  }
}

std::string Compilation::list_ir() noexcept {
  try {
    frontend::Assumptions assumptions;
    while (passes_done_ < std::size(kPipeline)) {
      if (!refine(assumptions)) return "";
    }
    return ir::print(*graph_);
  } catch (const std::exception&) {
    PyErr_Clear();
    return "";
  }
}

}  // namespace ktjit::jit
