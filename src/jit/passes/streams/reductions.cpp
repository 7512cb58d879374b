#include "jit/passes/streams/reductions.h"

#include <bit>
#include <utility>

#include "jit/passes/streams/lanes.h"

namespace ktjit::passes::streams {
namespace {

using namespace ir;
using Kind = Kernel::Carried::Kind;

// Branches in a row share their operands, so a walk could take exponential time.
constexpr int kMaxVisits = 200;

bool is_free(const Instr* step) { return !Lanes::dependencies(step); }

// Whether `step` is `phi` with free values joined to it by `op`, and perhaps masked.
bool accumulates(const Instr* step, const Instr* phi, Op op, int64_t mask, int& visits) {
  if (step == phi) return true;
  if (step->inputs.empty() || ++visits > kMaxVisits) return false;
  auto goes_on = [&](int at) { return accumulates(step->inputs[at], phi, op, mask, visits); };
  auto free = [&](int at) { return is_free(step->inputs[at]); };
  switch (step->op) {
    case Op::Narrow: return goes_on(0);
    case Op::Select: return free(0) && goes_on(1) && goes_on(2);
    case Op::Sub: return op == Op::Add && free(1) && goes_on(0);
    case Op::And: return step->inputs[1]->is_const(mask) && goes_on(0);
    default: return step->op == op && (free(1) ? goes_on(0) : free(0) && goes_on(1));
  }
}

std::optional<Reduction> extreme_of(const Instr* phi, const Instr* next) {
  if (next->op != Op::Select) return std::nullopt;
  const Instr* test = next->inputs[0];
  const Instr* if_set = next->inputs[1];
  const Instr* otherwise = next->inputs[2];
  bool chooses = test->op == Op::Compare && test->cond == Cond::Gt &&
                 (if_set == phi ? is_free(otherwise) : otherwise == phi && is_free(if_set));
  if (chooses && test->inputs[0] == if_set && test->inputs[1] == otherwise) {
    return Reduction{Kind::Greatest};
  }
  if (chooses && test->inputs[1] == if_set && test->inputs[0] == otherwise) {
    return Reduction{Kind::Least};
  }
  return std::nullopt;
}

bool replaces(const Instr* step, const Instr* phi, std::optional<int64_t>& constant, int& visits) {
  if (step == phi) return true;
  if (step->is_const()) return std::exchange(constant, step->imm).value_or(step->imm) == step->imm;
  return step->op == Op::Select && ++visits <= kMaxVisits && is_free(step->inputs[0]) &&
         replaces(step->inputs[1], phi, constant, visits) &&
         replaces(step->inputs[2], phi, constant, visits);
}

}  // namespace

std::optional<Reduction> reduction_of(const Instr* phi, const Instr* next) {
  if (phi->rep != Rep::Int) return std::nullopt;
  bool masked = next->op == Op::And && next->inputs[1]->is_const() &&
                std::has_single_bit(static_cast<uint64_t>(next->inputs[1]->imm) + 1);
  int64_t mask = masked ? next->inputs[1]->imm : -1;
  for (auto [op, kind] :
       {std::pair{Op::Add, Kind::Sum}, {Op::Or, Kind::Or}, {Op::Xor, Kind::Xor}}) {
    if (int visits = 0; accumulates(next, phi, op, mask, visits)) return Reduction{kind, mask};
  }
  return extreme_of(phi, next);
}

std::optional<int64_t> replacement_of(const Instr* phi, const Instr* next, const Instr* extreme) {
  // Some lane takes a new value if and only if the scalar loop would.
  if (extreme && next->op == Op::Select && next->inputs[0] == extreme->inputs[0]) {
    int taking = is_free(extreme->inputs[1]) ? 1 : 2;
    bool follows = next->inputs[taking]->is_const() && next->inputs[3 - taking] == phi;
    return follows ? std::optional(next->inputs[taking]->imm) : std::nullopt;
  }
  std::optional<int64_t> constant;
  int visits = 0;
  return replaces(next, phi, constant, visits) ? constant : std::nullopt;
}

}  // namespace ktjit::passes::streams
