// A Compare that is tested for truth costs a set, a move and a second test. Its user can compare
// instead, and the Compare then dies unless an exit's state needs the bool.
#include "jit/ir/fold.h"
#include "jit/passes/passes.h"

namespace ktjit::passes {

void fuse_conditions(ir::Graph& graph) {
  for (ir::Block* block : graph.blocks) {
    for (ir::Instr* instr : block->instrs) {
      if (instr->op == ir::Op::Branch || instr->op == ir::Op::Guard) ir::absorb_comparison(instr);
    }
  }
}

}  // namespace ktjit::passes
