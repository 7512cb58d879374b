// Counting uses would keep a loop's phi alive through its own increment, so this marks from the
// instructions that matter instead.
#include <vector>

#include "jit/passes/passes.h"

namespace ktjit::passes {

using namespace ir;

void remove_dead_code(Graph& graph) {
  std::vector<bool> needed(graph.value_count());
  std::vector<Instr*> work;
  auto need = [&](Instr* instr) {
    if (needed[instr->id]) return;
    needed[instr->id] = true;
    work.push_back(instr);
  };
  for (Block* block : graph.blocks) {
    for (Instr* instr : block->instrs) {
      if (!instr->is(kRemovable)) need(instr);
    }
  }
  while (!work.empty()) {
    Instr* instr = work.back();
    work.pop_back();
    instr->for_each_use(need);
  }
  auto dead = [&](const Instr* instr) { return !needed[instr->id]; };
  for (Block* block : graph.blocks) {
    std::erase_if(block->phis, dead);
    std::erase_if(block->instrs, dead);
  }
}

}  // namespace ktjit::passes
