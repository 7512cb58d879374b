// Makes the steps of a kernel (see ir/kernel.h), each of them once and with its range. An operation
// that vectors lack becomes several that they have. Null stands for a value that has no such form,
// and passes through every function here.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <unordered_set>
#include <vector>

#include "jit/ir/graph.h"

namespace ktjit::passes::streams {

class Lanes {
 public:
  using Instr = ir::Instr;

  explicit Lanes(ir::Graph& graph) : graph_(graph) {}

  Instr* integer(int64_t value) { return graph_.constant(ir::Rep::Int, value); }
  Instr* all() { return integer(-1); }
  Instr* none() { return integer(0); }
  // A step without operands, which is unlike every other.
  Instr* source(ir::Op op, ir::Rep rep, int64_t imm, ir::Range range);
  // What the graph's `instr` gives for these operands. `right` is ignored if it has only one.
  Instr* apply(const Instr* instr, Instr* left, Instr* right);

  Instr* compare(ir::Cond cond, Instr* left, Instr* right);
  // Where Truncate would exit, and some way short of that.
  Instr* is_too_large(Instr* real);
  Instr* invert(Instr* mask);
  Instr* both(Instr* mask, Instr* other);
  Instr* either(Instr* mask, Instr* other);
  Instr* select(Instr* mask, Instr* if_set, Instr* otherwise);
  Instr* within(Instr* value, int bits);

  // A range that has decided something must be checked even if nothing else needs its step.
  std::span<Instr* const> relied_on() const { return relied_on_; }

  // A step's `heap` has a bit for each carried value that it depends on.
  static uint64_t dependencies(const Instr* step) { return step->heap; }

 private:
  Instr* make(ir::Op op, ir::Rep rep, std::initializer_list<Instr*> inputs, int64_t imm = 0,
              ir::Cond cond = ir::Cond::Eq);
  Instr* operate(ir::Op op, Instr* left, Instr* right);
  Instr* multiply(Instr* left, Instr* right);
  Instr* divide(Instr* dividend, int64_t divisor);
  Instr* to_float(Instr* value);

  void rely_on(Instr* step);

  ir::Graph& graph_;
  std::vector<Instr*> relied_on_;
  std::unordered_set<Instr*> visited_;
  std::map<std::tuple<ir::Op, ir::Cond, int64_t, std::array<Instr*, 3>>, Instr*> made_;
};

}  // namespace ktjit::passes::streams
