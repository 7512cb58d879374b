// A range says nothing of how two values relate, but the test that keeps a loop going does. Where
// `i < n` is known, `i` needs no check against `n`, and `i + 1` cannot overflow.
#include <vector>

#include "jit/ir/analysis.h"
#include "jit/passes/passes.h"

namespace ktjit::passes {

using namespace ir;

void remove_bounds_checks(Graph& graph) {
  struct Bound {
    const Instr* above;
    const Block* where;
  };
  // Only the latest for each value is kept, which is that of its innermost test.
  std::vector<Bound> bounds(graph.value_count());
  Dominators dominators(graph);
  for (Block* block : graph.blocks) {
    auto bound_of = [&](const Instr* value) {
      Bound bound = bounds[value->id];
      return bound.above && dominators.dominates(bound.where, block) ? bound.above : nullptr;
    };
    for (Instr* instr : block->instrs) {
      if (instr->op != Op::AddChecked || !instr->inputs[1]->is_const(1) ||
          !bound_of(instr->inputs[0]))
        continue;
      instr->op = Op::Add;
      instr->traits = info(Op::Add).traits;
      instr->state = nullptr;
      instr->reason = Reason::Type;
    }
    std::erase_if(block->instrs, [&](const Instr* instr) {
      return instr->op == Op::Guard && instr->cond == Cond::Below && !instr->has(kNegated) &&
             instr->inputs[0]->range.low >= 0 && bound_of(instr->inputs[0]) == instr->inputs[1];
    });
    const Instr* test = block->instrs.back();
    if (test->op == Op::Branch && test->cond == Cond::Lt && test->inputs[0]->rep == Rep::Int) {
      bounds[test->inputs[0]->id] = {test->inputs[1], block->targets[0]};
    }
  }
}

}  // namespace ktjit::passes
