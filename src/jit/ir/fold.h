// Folding and range analysis of one instruction, applied as the instruction is emitted.
#pragma once

#include <optional>

#include "jit/ir/graph.h"

namespace ktjit::ir {

// Returns a value that makes `instr` needless. Or else returns `instr`, with its range set, and
// perhaps turned into a cheaper operation: one that cannot overflow loses its check and its state.
Instr* fold(Graph& graph, Instr* instr);

// If a Branch or Guard only tests a Compare, gives it that Compare's operands.
void absorb_comparison(Instr* instr);

// The outcome of a comparison, where the operands' ranges or identities decide it.
std::optional<bool> decide(Cond cond, const Instr* left, const Instr* right);

}  // namespace ktjit::ir
