#include "jit/passes/streams/lanes.h"

#include <algorithm>
#include <bit>

#include "jit/ir/fold.h"

namespace ktjit::passes::streams {
namespace {

using namespace ir;

bool is_inverse(const Instr* mask) { return mask->op == Op::Xor && mask->inputs[1]->is_const(-1); }

bool are_opposite(const Instr* a, const Instr* b) {
  return (is_inverse(a) && a->inputs[0] == b) || (is_inverse(b) && b->inputs[0] == a);
}

bool fits(const Instr* value, int bits) {
  return value->range.within(-(int64_t{1} << bits), (int64_t{1} << bits) - 1);
}

}  // namespace

Instr* Lanes::source(Op op, Rep rep, int64_t imm, Range range) {
  Instr* step = graph_.make(op, rep);
  step->imm = imm;
  step->range = range;
  return step;
}

Instr* Lanes::make(Op op, Rep rep, std::initializer_list<Instr*> inputs, int64_t imm, Cond cond) {
  if (std::ranges::count(inputs, nullptr)) return nullptr;
  std::array<Instr*, 3> key{};
  std::ranges::copy(inputs, key.begin());
  Instr*& step = made_[{op, cond, imm, key}];
  if (step) return step;
  step = graph_.make(op, rep, inputs);
  step->imm = imm;
  step->cond = cond;
  for (const Instr* input : inputs) step->heap |= input->heap;
  // Folding would take a mask for 0 or 1, and the bits of a float for an int.
  auto is_int = [](const Instr* value) { return value->rep == Rep::Int; };
  if (op != Op::Compare && is_int(step) && std::ranges::all_of(inputs, is_int))
    step = fold(graph_, step);
  if (step->is_const()) std::ranges::for_each(inputs, [&](Instr* input) { rely_on(input); });
  return step;
}

void Lanes::rely_on(Instr* step) {
  if (!visited_.insert(step).second) return;
  if (step->op == Op::Narrow || step->op == Op::Param) return relied_on_.push_back(step);
  for (Instr* input : step->inputs) rely_on(input);
}

Instr* Lanes::operate(Op op, Instr* left, Instr* right) {
  return make(op, Rep::Int, {left, right});
}

Instr* Lanes::within(Instr* value, int bits) {
  if (!value || fits(value, bits)) return value;
  Instr* step = make(Op::Narrow, Rep::Int, {value}, bits);
  int64_t bound = int64_t{1} << bits;
  step->range = {std::clamp(value->range.low, -bound, bound - 1),
                 std::clamp(value->range.high, -bound, bound - 1)};
  return step;
}

// Modulo 2**64, from products of halves.
Instr* Lanes::multiply(Instr* left, Instr* right) {
  if (fits(left, 31) && fits(right, 31)) return operate(Op::Mul, left, right);
  auto low = [&](Instr* value) { return operate(Op::And, value, integer(UINT32_MAX)); };
  auto high = [&](Instr* value) { return operate(Op::Shr, value, integer(32)); };
  Instr* crossed = operate(Op::Add, operate(Op::Mul, low(left), high(right)),
                           operate(Op::Mul, high(left), low(right)));
  return operate(Op::Add, operate(Op::Mul, low(left), low(right)),
                 operate(Op::Shl, crossed, integer(32)));
}

// A multiple of the divisor makes the dividend positive. The least shift that is exact for all
// dividends then keeps the product, and so the lanes, narrow.
Instr* Lanes::divide(Instr* dividend, int64_t divisor) {
  if (divisor <= 0 || divisor >= 1 << 29) return nullptr;
  dividend = within(dividend, 29);
  int64_t turns = (std::max<int64_t>(-dividend->range.low, 0) + divisor - 1) / divisor;
  Instr* positive = operate(Op::Add, dividend, integer(turns * divisor));
  for (int shift = 0;; shift++) {
    int64_t scale = int64_t{1} << shift;
    int64_t factor = (scale + divisor - 1) / divisor;
    if ((factor * divisor - scale) * positive->range.high >= scale) continue;
    Instr* product = multiply(positive, integer(factor));
    return operate(Op::Sub, operate(Op::Shr, product, integer(shift)), integer(turns));
  }
}

// The last bits of a float near 1.5 * 2**52 count in whole numbers.
Instr* Lanes::to_float(Instr* value) {
  constexpr auto kBias = std::bit_cast<int64_t>(0x1.8p52);
  Instr* bias = graph_.constant(Rep::Float, kBias);
  return make(Op::FSub, Rep::Float, {make(Op::Add, Rep::Float, {within(value, 50), bias}), bias});
}

Instr* Lanes::apply(const Instr* instr, Instr* left, Instr* right) {
  if (!left || (instr->inputs.size() > 1 && !right)) return nullptr;
  auto bits = [&](int64_t pattern) { return graph_.constant(Rep::Float, pattern); };
  switch (Op op = instr->op) {
    case Op::Add:
    case Op::Sub:
    case Op::And:
    case Op::Or:
    case Op::Xor: return operate(op, left, right);
    case Op::Mul: return multiply(left, right);
    case Op::Shl:
    case Op::Sar:
    case Op::Shr: return right->is_const() ? operate(op, left, right) : nullptr;
    case Op::AddChecked: return operate(Op::Add, within(left, 61), within(right, 61));
    case Op::SubChecked: return operate(Op::Sub, within(left, 61), within(right, 61));
    case Op::MulChecked: return operate(Op::Mul, within(left, 31), within(right, 31));
    case Op::ShlChecked:
      if (!right->is_const() || right->imm > 60) return nullptr;
      return operate(Op::Shl, within(left, 61 - static_cast<int>(right->imm)), right);
    case Op::FloorDiv: return right->is_const() ? divide(left, right->imm) : nullptr;
    case Op::Mod: {
      Instr* quotient = right->is_const() ? divide(left, right->imm) : nullptr;
      if (!quotient) return nullptr;
      Instr* rest = operate(Op::Sub, within(left, 29), multiply(quotient, right));
      if (rest->op == Op::Sub) rest->range = {0, right->imm - 1};
      return rest;
    }
    case Op::FAdd:
    case Op::FSub:
    case Op::FMul:
    case Op::FDiv: return make(op, Rep::Float, {left, right});
    case Op::FSqrt: return make(op, Rep::Float, {left});
    case Op::FNeg: return make(Op::Xor, Rep::Float, {left, bits(INT64_MIN)});
    case Op::FAbs: return make(Op::And, Rep::Float, {left, bits(INT64_MAX)});
    case Op::ToFloat: return to_float(left);
    case Op::Truncate: {
      Instr* whole = make(op, Rep::Int, {left});
      whole->range = {INT32_MIN, INT32_MAX};
      return whole;
    }
    case Op::Compare: {
      Instr* mask = compare(instr->cond, left, right);
      return operate(Op::Sub, none(), instr->has(kNegated) ? invert(mask) : mask);
    }
    default: return nullptr;
  }
}

Instr* Lanes::compare(Cond cond, Instr* left, Instr* right) {
  if (!left || !right) return nullptr;
  bool ints = left->rep != Rep::Float;
  if (std::optional<bool> outcome = decide(cond, left, right)) {
    rely_on(left), rely_on(right);
    return *outcome ? all() : none();
  }
  bool is_truth = left->op == Op::Sub && left->inputs[0] == none() && left->range.within(0, 1);
  if (cond == Cond::Eq && is_truth && right == none()) return invert(left->inputs[1]);
  if (ints && cond != Cond::Eq && cond != Cond::Gt) {
    switch (cond) {
      case Cond::Ne: return invert(compare(Cond::Eq, left, right));
      case Cond::Lt: return compare(Cond::Gt, right, left);
      case Cond::Le: return invert(compare(Cond::Gt, left, right));
      case Cond::Ge: return invert(compare(Cond::Gt, right, left));
      default:
        if (right->range.low < 0) return nullptr;
        return both(compare(Cond::Gt, left, integer(-1)), compare(Cond::Gt, right, left));
    }
  }
  Instr* mask = make(Op::Compare, Rep::Int, {left, right}, 0, cond);
  mask->range = {-1, 0};
  return mask;
}

Instr* Lanes::is_too_large(Instr* real) {
  Instr* size = make(Op::And, Rep::Float, {real, graph_.constant(Rep::Float, INT64_MAX)});
  return invert(
      compare(Cond::Lt, size, graph_.constant(Rep::Float, std::bit_cast<int64_t>(0x1p31))));
}

Instr* Lanes::invert(Instr* mask) {
  return mask && is_inverse(mask) ? mask->inputs[0] : operate(Op::Xor, mask, all());
}

Instr* Lanes::both(Instr* mask, Instr* other) {
  return mask == none() || other == none() ? none() : operate(Op::And, mask, other);
}

// Where the two arms of a branch meet again, this gives back the mask from before the branch.
Instr* Lanes::either(Instr* mask, Instr* other) {
  if (!mask || !other) return nullptr;
  if (mask == all() || other == all() || are_opposite(mask, other)) return all();
  if (mask->op == Op::And && other->op == Op::And && mask->inputs[0] == other->inputs[0] &&
      are_opposite(mask->inputs[1], other->inputs[1])) {
    return mask->inputs[0];
  }
  return operate(Op::Or, mask, other);
}

Instr* Lanes::select(Instr* mask, Instr* if_set, Instr* otherwise) {
  if (!mask || !if_set || !otherwise) return nullptr;
  if (if_set == otherwise || mask->is_const()) return mask == none() ? otherwise : if_set;
  if (is_inverse(mask)) return select(mask->inputs[0], otherwise, if_set);
  Instr* step = make(Op::Select, if_set->rep, {mask, if_set, otherwise});
  if (mask->op != Op::Compare || mask->cond != Cond::Gt || step->rep != Rep::Int) return step;
  // The greater or the lesser of two, which is how a value is clamped.
  Range a = if_set->range;
  Range b = otherwise->range;
  if (mask->inputs[0] == if_set && mask->inputs[1] == otherwise) {
    step->range.low = std::max(a.low, b.low);
  } else if (mask->inputs[1] == if_set && mask->inputs[0] == otherwise) {
    step->range.high = std::min(a.high, b.high);
  }
  return step;
}

}  // namespace ktjit::passes::streams
