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

ir::Graph* final_graph(Arena& arena, Environment& environment, frontend::Request request,
                       const Switches& switches, frontend::Assumptions& assumptions) {
  request.inline_calls = switches.runs("inlining");
  request.peel_loops = switches.runs("peeling");
  ir::Graph* graph = frontend::build(arena, environment, request, assumptions);
  if (!graph) return nullptr;
  if (switches.verify) check(request.unit, "building", *graph);
  for (const Pass& pass : kPipeline) {
    if (pass.optional && !switches.runs(pass.name)) continue;
    pass.run(*graph, switches);
    if (switches.verify) check(request.unit, pass.name, *graph);
  }
  return graph;
}

bool run_pipeline(Environment& environment, const frontend::Request& request,
                  const Switches& switches, x64::Target& target, Compiled& out) {
  Arena arena;
  ir::Graph* graph = final_graph(arena, environment, request, switches, out.assumptions);
  if (!graph) return false;
  if (switches.dump) dump(request.unit, "final IR", *graph);
  target.escapes = out.assumptions.escapes;
  target.spill_everything = switches.spill;
  target.force_exits = switches.force_exits;
  std::optional<x64::MachineCode> code = x64::emit(*graph, target, out.exits);
  if (!code) return false;
  out.code = *code;
  return true;
}

}  // namespace

bool compile(Environment& environment, const frontend::Request& request, const Switches& switches,
             x64::Target target, Compiled& out) noexcept {
  try {
    return run_pipeline(environment, request, switches, target, out);
  } catch (const std::bad_alloc&) {
    PyErr_Clear();
    return false;
  } catch (const std::logic_error& error) {
    if (!switches.verify) return false;
    dprintf(STDERR_FILENO, "ktjit: a fault in the compiler: %s\n", error.what());
    std::abort();
  }
}

std::string list_ir(Environment& environment, const frontend::Request& request,
                    const Switches& switches) noexcept {
  try {
    Arena arena;
    frontend::Assumptions assumptions;
    ir::Graph* graph = final_graph(arena, environment, request, switches, assumptions);
    return graph ? ir::print(*graph) : "";
  } catch (const std::exception&) {
    PyErr_Clear();
    return "";
  }
}

}  // namespace ktjit::jit
