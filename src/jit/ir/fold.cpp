#include "jit/ir/fold.h"

#include <cmath>

namespace ktjit::ir {
namespace {

using Wide = __int128;
constexpr int64_t kMin = std::numeric_limits<int64_t>::min();
constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

// Bounds on the mathematical result, which may lie outside 64 bits.
struct Bounds {
  Wide low = kMin;
  Wide high = kMax;

  static Bounds of(std::initializer_list<Wide> corners) {
    return {std::min(corners), std::max(corners)};
  }
  bool fit() const { return low >= kMin && high <= kMax; }
};

int64_t ones_covering(int64_t value) {
  return static_cast<int64_t>((uint64_t{1} << std::bit_width(static_cast<uint64_t>(value))) - 1);
}

Wide floor_div(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

Bounds bitwise_bounds(Op op, Range a, Range b) {
  if (a.low == a.high && b.low == b.high) {
    int64_t result = op == Op::And ? a.low & b.low : op == Op::Or ? a.low | b.low : a.low ^ b.low;
    return {result, result};
  }
  if (op == Op::And && (a.low >= 0 || b.low >= 0)) {
    return {0, std::min(a.low >= 0 ? a.high : kMax, b.low >= 0 ? b.high : kMax)};
  }
  int64_t ones = ones_covering(std::max({a.high, b.high, ~a.low, ~b.low, int64_t{0}}));
  return {a.low >= 0 && b.low >= 0 ? 0 : ~ones, ones};
}

Bounds bounds(Op op, Range a, Range b) {
  Wide low = a.low;
  Wide high = a.high;
  int least = static_cast<int>(std::clamp<int64_t>(b.low, 0, 63));
  int most = static_cast<int>(std::clamp<int64_t>(b.high, 0, 63));
  switch (op) {
    case Op::Add: return {low + b.low, high + b.high};
    case Op::Sub: return {low - b.high, high - b.low};
    case Op::Mul: return Bounds::of({low * b.low, low * b.high, high * b.low, high * b.high});
    case Op::Shl: return Bounds::of({low << least, low << most, high << least, high << most});
    case Op::Shr:
      if (low < 0) return least ? Bounds{0, ~uint64_t{0} >> least} : Bounds{};
      [[fallthrough]];
    case Op::Sar: return Bounds::of({low >> least, low >> most, high >> least, high >> most});
    case Op::FloorDiv:
      if (b.low <= 0) return {};
      return Bounds::of({floor_div(low, b.low), floor_div(low, b.high), floor_div(high, b.low),
                         floor_div(high, b.high)});
    case Op::Mod:
      if (b.low <= 0) return {};
      if (low == high && b.low == b.high) return Bounds::of({low - floor_div(low, b.low) * b.low});
      return {0, low >= 0 ? std::min<Wide>(high, b.high - 1) : b.high - 1};
    default: return bitwise_bounds(op, a, b);
  }
}

Op unchecked(Op op) {
  switch (op) {
    case Op::AddChecked: return Op::Add;
    case Op::SubChecked: return Op::Sub;
    case Op::MulChecked: return Op::Mul;
    case Op::ShlChecked: return Op::Shl;
    default: return op;
  }
}

void become(Instr* instr, Op op) {
  instr->op = op;
  instr->traits = info(op).traits;
  instr->state = nullptr;
  instr->reason = Reason::Type;
}

// The simpler form of an operation whose right operand is the constant `k`.
Instr* fold_by_constant(Graph& graph, Instr* instr, int64_t k) {
  Instr* left = instr->inputs[0];
  bool power_of_two = k > 0 && std::has_single_bit(static_cast<uint64_t>(k));
  auto rewrite = [&](Op op, int64_t operand) {
    become(instr, op);
    instr->inputs[1] = graph.constant(Rep::Int, operand);
    return instr;
  };
  switch (unchecked(instr->op)) {
    case Op::Mul: return k == 1 ? left : instr;
    case Op::FloorDiv:
      return power_of_two ? rewrite(Op::Sar, std::countr_zero(static_cast<uint64_t>(k))) : instr;
    case Op::Mod:
      if (k > 0 && left->range.within(0, k - 1)) return left;
      return power_of_two ? rewrite(Op::And, k - 1) : instr;
    case Op::And:
      return k == -1 || (k > 0 && k == ones_covering(k) && left->range.within(0, k)) ? left : instr;
    default: return k == 0 && left->rep == Rep::Int ? left : instr;
  }
}

Instr* fold_integers(Graph& graph, Instr* instr) {
  Op plain = unchecked(instr->op);
  bool commutes = plain == Op::Add || plain == Op::Mul || plain == Op::And || plain == Op::Or ||
                  plain == Op::Xor;
  if (commutes && instr->inputs[0]->is_const() && instr->inputs[0]->rep == Rep::Int) {
    std::swap(instr->inputs[0], instr->inputs[1]);
  }
  Instr* right = instr->inputs[1];
  Bounds result = bounds(plain, instr->inputs[0]->range, right->range);
  if (result.fit()) {
    if (result.low == result.high) {
      return graph.constant(Rep::Int, static_cast<int64_t>(result.low));
    }
    become(instr, plain);
  }
  if (result.fit() || plain != instr->op) {
    instr->range = {static_cast<int64_t>(std::clamp<Wide>(result.low, kMin, kMax)),
                    static_cast<int64_t>(std::clamp<Wide>(result.high, kMin, kMax))};
  }
  return right->is_const() ? fold_by_constant(graph, instr, right->imm) : instr;
}

Instr* fold_floats(Graph& graph, Instr* instr) {
  auto constant = [&](double value) {
    return graph.constant(Rep::Float, std::bit_cast<int64_t>(value));
  };
  Instr* left = instr->inputs[0];
  Instr* right = instr->inputs[1];
  if (!right->is_const()) return instr;
  double b = right->number();
  if (left->is_const() && std::isfinite(left->number()) && std::isfinite(b) && b != 0) {
    double a = left->number();
    Op op = instr->op;
    return constant(op == Op::FAdd   ? a + b
                    : op == Op::FSub ? a - b
                    : op == Op::FMul ? a * b
                                     : a / b);
  }
  // The reciprocal of a power of two is exact, so the product rounds as the quotient does.
  int exponent = 0;
  if (instr->op == Op::FDiv && std::frexp(b, &exponent) == 0.5 && std::abs(exponent) < 1000) {
    become(instr, Op::FMul);
    instr->inputs[1] = constant(1 / b);
  }
  return instr;
}

Range range_of(Width width) {
  switch (width) {
    case Width::I8: return {INT8_MIN, INT8_MAX};
    case Width::U8: return {0, UINT8_MAX};
    case Width::I16: return {INT16_MIN, INT16_MAX};
    case Width::U16: return {0, UINT16_MAX};
    case Width::I32: return {INT32_MIN, INT32_MAX};
    case Width::U32: return {0, UINT32_MAX};
    default: return {};
  }
}

// The raw number that was put into `box`, if the box was filled in this graph.
Instr* content(const Instr* box, Rep rep) {
  bool filled = (box->op == Op::Box && box->inputs.size() == 1) || box->op == Op::StoreNumber;
  return filled && box->inputs[0]->rep == rep ? box->inputs[0] : nullptr;
}

std::optional<bool> decide_floats(Cond cond, double a, double b) {
  switch (cond) {
    case Cond::Eq: return a == b;
    case Cond::Ne: return a != b;
    case Cond::Lt: return a < b;
    case Cond::Le: return a <= b;
    case Cond::Gt: return a > b;
    default: return a >= b;
  }
}

std::optional<bool> decide_same(const Instr* left, const Instr* right) {
  auto fixed = [](const Instr* value) { return value->is_const() || value->op == Op::Known; };
  if (left == right) return true;
  if (fixed(left) && fixed(right)) return left->imm == right->imm;
  if (left->rep == Rep::Int) {
    bool apart = left->range.high < right->range.low || left->range.low > right->range.high;
    return apart ? std::optional(false) : std::nullopt;
  }
  // Only memory and helpers give null.
  bool nullable = left->op == Op::Load || left->op == Op::Call || left->op == Op::CallLoud;
  if (right->is_const(0) && !nullable) return false;
  if (left->type && right->type && left->type != right->type) return false;
  return std::nullopt;
}

}  // namespace

std::optional<bool> decide(Cond cond, const Instr* left, const Instr* right) {
  if (left->rep == Rep::Float) {
    if (!left->is_const() || !right->is_const()) return std::nullopt;
    return decide_floats(cond, left->number(), right->number());
  }
  Range a = left->range;
  Range b = right->range;
  switch (cond) {
    case Cond::Eq: return decide_same(left, right);
    case Cond::Ne: {
      std::optional<bool> same = decide_same(left, right);
      return same ? std::optional(!*same) : same;
    }
    case Cond::Gt: return decide(Cond::Lt, right, left);
    case Cond::Ge: return decide(Cond::Le, right, left);
    case Cond::Below:
      return a.low >= 0 && b.low >= 0 ? decide(Cond::Lt, left, right) : std::nullopt;
    case Cond::Lt:
      if (a.high < b.low) return true;
      return a.low >= b.high ? std::optional(false) : std::nullopt;
    case Cond::Le:
      if (a.high <= b.low) return true;
      return a.low > b.high ? std::optional(false) : std::nullopt;
  }
  return std::nullopt;
}

void absorb_comparison(Instr* instr) {
  const Instr* test = instr->inputs[0];
  bool tests_zero =
      (instr->cond == Cond::Ne || instr->cond == Cond::Eq) && instr->inputs[1]->is_const(0);
  if (test->op != Op::Compare || !tests_zero) return;
  if ((instr->cond == Cond::Eq) != test->has(kNegated)) {
    if (instr->op == Op::Guard) {
      instr->flags ^= kNegated;
    } else {
      std::swap(instr->block->targets[0], instr->block->targets[1]);
    }
  }
  instr->cond = test->cond;
  std::ranges::copy(test->inputs, instr->inputs.begin());
}

Instr* fold(Graph& graph, Instr* instr) {
  auto in = instr->inputs;
  switch (unchecked(instr->op)) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::Shl:
    case Op::Sar:
    case Op::Shr:
    case Op::FloorDiv:
    case Op::Mod: return fold_integers(graph, instr);
    case Op::FAdd:
    case Op::FSub:
    case Op::FMul:
    case Op::FDiv: return fold_floats(graph, instr);
    case Op::ToFloat:
      if (!in[0]->is_const()) return instr;
      return graph.constant(Rep::Float, std::bit_cast<int64_t>(static_cast<double>(in[0]->imm)));
    case Op::Compare:
      if (std::optional<bool> outcome = decide(instr->cond, in[0], in[1])) {
        return graph.constant(Rep::Int, *outcome != instr->has(kNegated));
      }
      instr->range = {0, 1};
      return instr;
    case Op::Select:
      if (in[0]->is_const()) return in[0]->imm ? in[1] : in[2];
      instr->range = in[1]->range.join(in[2]->range);
      return instr;
    case Op::Load:
      if (instr->rep == Rep::Int && instr->width != Width::Word) {
        instr->range = range_of(instr->width);
      }
      return instr;
    case Op::UnboxInt:
    case Op::UnboxFloat: {
      Instr* raw = content(in[0], instr->rep);
      return raw && raw->range.within(instr->range.low, instr->range.high) ? raw : instr;
    }
    default: return instr;
  }
}

}  // namespace ktjit::ir
