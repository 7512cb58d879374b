// Scalar code for the way into a loop. None of it is in the graph until `commit`.
#pragma once

#include <span>
#include <vector>

#include "jit/ir/graph.h"

namespace ktjit::passes::streams {

class Preheader {
 public:
  using Instr = ir::Instr;

  // The Landmark is the first instruction of a loop's header.
  Preheader(ir::Graph& graph, const Instr* landmark) : graph_(graph), landmark_(landmark) {}

  Instr* integer(int64_t value) { return graph_.constant(ir::Rep::Int, value); }
  Instr* emit(Instr* instr);
  Instr* emit(ir::Op op, std::initializer_list<Instr*> inputs) {
    return emit(graph_.make(op, ir::Rep::Int, inputs));
  }
  Instr* compare(ir::Cond cond, Instr* left, Instr* right);
  Instr* choose(Instr* truth, Instr* if_true, Instr* otherwise);
  // A copy of one of the loop's instructions with other operands. It exits to the loop's top.
  Instr* hoist(const Instr* instr, std::span<Instr* const> inputs);
  void commit();

 private:
  ir::State* state();

  ir::Graph& graph_;
  const Instr* landmark_;
  ir::State* state_ = nullptr;
  std::vector<Instr*> code_;
};

}  // namespace ktjit::passes::streams
