// The front end gives a loop a phi for everything, because it cannot yet know what the body
// changes. Removing one phi can make another needless, so this repeats until none is.
#include "jit/passes/passes.h"

namespace ktjit::passes {
namespace {

using namespace ir;

Instr* only_input(Instr* phi) {
  Instr* only = nullptr;
  for (Instr* input : phi->inputs) {
    input = resolve(input);
    if (input == phi || input == only) continue;
    if (only) return nullptr;
    only = input;
  }
  return only;
}

}  // namespace

void simplify_phis(Graph& graph) {
  for (Block* block : graph.blocks) {
    for (Instr* instr : block->instrs) {
      if (instr->op == Op::Narrow) instr->replacement = instr->inputs[0];
    }
  }
  for (bool changed = true; changed;) {
    changed = false;
    for (Block* block : graph.blocks) {
      for (Instr* phi : block->phis) {
        if (phi->replacement) continue;
        phi->replacement = only_input(phi);
        changed |= phi->replacement != nullptr;
      }
    }
  }
  graph.apply_replacements();
}

}  // namespace ktjit::passes
