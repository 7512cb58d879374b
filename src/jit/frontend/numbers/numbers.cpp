// Arithmetic on raw ints and floats. Whatever would raise, or leave 64 bits, exits.
#include <cfloat>
#include <cmath>

#include "cpython/memory/memory.h"
#include "jit/frontend/lowering.h"

namespace ktjit::frontend {
namespace {

using cpython::Operator;

constexpr int64_t kExactInFloat = int64_t{1} << 53;

// These give NaN for every case in which Python does more than the C library.
double float_modulo(double a, double b) {
  double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) == (b < 0) ? rest : rest + b;
}

double float_floor_divide(double a, double b) {
  double rest = std::fmod(a, b);
  double quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1.0 : 0.0);
  if (quotient == 0) return std::copysign(0.0, a / b);
  double whole = std::floor(quotient);
  return quotient - whole > 0.5 ? whole + 1.0 : whole;
}

// Gives the least int if the power is negative or does not fit.
int64_t int_power(int64_t base, int64_t exponent) {
  if (exponent < 0) return INT64_MIN;
  int64_t result = 1;
  for (; exponent; exponent >>= 1) {
    if (exponent & 1 && __builtin_mul_overflow(result, base, &result)) return INT64_MIN;
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return INT64_MIN;
  }
  return result;
}

const ir::Helper kFloatModulo =
    helper<float_modulo>({.name = "float_modulo", .traits = ir::kValue});
const ir::Helper kFloatFloorDivide =
    helper<float_floor_divide>({.name = "float_floor_divide", .traits = ir::kValue});
const ir::Helper kIntPower = helper<int_power>({.name = "int_power", .traits = ir::kValue});

Instr* exact_float(Builder& b, Value* value) {
  if (value->type == &PyFloat_Type) return b.raw_float(value);
  Instr* raw = b.raw_int(value);
  b.guard_within(raw, -kExactInFloat, kExactInFloat);
  return b.emit(Op::ToFloat, Rep::Float, {raw});
}

Instr* divide_floats(Builder& b, Instr* x, Instr* y) {
  bool from_int = y->op == Op::ToFloat;
  b.guard(Cond::Ne, from_int ? y->inputs[0] : y, from_int ? b.integer(0) : b.real(0));
  return b.arithmetic(Op::FDiv, x, y);
}

Instr* operate_on_floats(Builder& b, Operator op, Instr* x, Instr* y) {
  switch (op) {
    case Operator::Add: return b.arithmetic(Op::FAdd, x, y);
    case Operator::Subtract: return b.arithmetic(Op::FSub, x, y);
    case Operator::Multiply: return b.arithmetic(Op::FMul, x, y);
    case Operator::TrueDivide: return divide_floats(b, x, y);
    case Operator::Power: return power_of_float(b, x, y);
    case Operator::Remainder: return guard_finite(b, b.call(kFloatModulo, {x, y}));
    case Operator::FloorDivide: return guard_finite(b, b.call(kFloatFloorDivide, {x, y}));
    default: return nullptr;
  }
}

Instr* divide_ints(Builder& b, Op op, Instr* x, Instr* y) {
  if (b.site().has(jit::kNegative) || y->range.high <= 0) {
    b.guard(Cond::Ne, y, b.integer(0));
    b.guard(Cond::Ne, y, b.integer(-1));
  } else {
    b.guard_within(y, 1, INT64_MAX);
  }
  return b.arithmetic(op, x, y);
}

Instr* power_of_int(Builder& b, Instr* x, Instr* y) {
  if (y->is_const(2)) return b.arithmetic(Op::MulChecked, x, x);
  Instr* power = b.call(kIntPower, {x, y});
  b.guard(Cond::Ne, power, b.integer(INT64_MIN));
  return power;
}

Instr* operate_on_ints(Builder& b, Operator op, Instr* x, Instr* y) {
  switch (op) {
    case Operator::Add: return b.arithmetic(Op::AddChecked, x, y);
    case Operator::Subtract: return b.arithmetic(Op::SubChecked, x, y);
    case Operator::Multiply: return b.arithmetic(Op::MulChecked, x, y);
    case Operator::And: return b.arithmetic(Op::And, x, y);
    case Operator::Or: return b.arithmetic(Op::Or, x, y);
    case Operator::Xor: return b.arithmetic(Op::Xor, x, y);
    case Operator::FloorDivide: return divide_ints(b, Op::FloorDiv, x, y);
    case Operator::Remainder: return divide_ints(b, Op::Mod, x, y);
    case Operator::Power: return power_of_int(b, x, y);
    case Operator::LeftShift:
    case Operator::RightShift:
      b.guard_within(y, 0, 63);
      return b.arithmetic(op == Operator::LeftShift ? Op::ShlChecked : Op::Sar, x, y);
    default: return nullptr;
  }
}

// Whether the instruction's result goes straight into an operation that cannot tell its identity.
bool is_consumed_as_number(const Builder& b) {
  const Instruction& at = b.at();
  if (at.opcode != Opcode::Binary) return false;
  for (const Instruction* next = &at + 1; next->target < 0 && next->falls_through(); next++) {
    if (next->depth - next->reads > at.depth - at.pops) continue;
    return next->opcode == Opcode::Binary || next->opcode == Opcode::Compare ||
           next->opcode == Opcode::ToBool || next->opcode == Opcode::Subscript;
  }
  return false;
}

// Beyond one digit CPython gives the left operand itself for a negative int shifted by nothing,
// and for the remainder of a smaller int. If that could show, those cases exit.
void guard_fresh_result(Builder& b, Operator op, Value* left, Value* right) {
  constexpr int64_t kDigit = int64_t{1} << cpython::kDigitBits;
  Instr* x = left->raw;
  Instr* y = right->raw;
  bool shifts = op == Operator::RightShift && x->range.low <= -kDigit && y->range.contains(0);
  bool reduces = op == Operator::Remainder && !y->range.within(-kDigit + 1, kDigit - 1);
  if ((!shifts && !reduces) || is_consumed_as_number(b) ||
      (!left->object && !b.is_reachable(left, b.path.slots.size() - b.at().pops))) {
    return;
  }
  auto beyond = [&](Instr* value, int64_t bound) {
    return b.negate(b.compare(Cond::Below, b.arithmetic(Op::Add, value, b.integer(bound - 1)),
                              b.integer(2 * bound - 1)));
  };
  Instr* same = shifts ? b.arithmetic(Op::And, b.compare(Cond::Eq, y, b.integer(0)),
                                      b.compare(Cond::Le, x, b.integer(-kDigit)))
                       : b.arithmetic(Op::And, beyond(y, kDigit),
                                      b.compare(Cond::Eq, b.arithmetic(Op::Mod, x, y), x));
  b.guard_that(b.negate(same));
}

// Whether the profile expects the int to fit in a register.
bool fits(const Builder& b, const Value* value) {
  return value->type != &PyLong_Type || value->raw ||
         (!value->shape && !value->constant && !b.site().has(jit::kHugeOperand));
}

}  // namespace

bool is_integral(const PyTypeObject* type) { return type == &PyLong_Type || type == &PyBool_Type; }
bool is_real(const PyTypeObject* type) { return type == &PyFloat_Type || is_integral(type); }

Instr* guard_finite(Builder& b, Instr* value) {
  b.guard(Cond::Le, b.emit(Op::FAbs, Rep::Float, {value}), b.real(DBL_MAX));
  return value;
}

Value* as_plain_int(Builder& b, Value* value, std::initializer_list<PyObject*> methods) {
  PyTypeObject* type = value->type;
  if (!type || is_integral(type) || !PyType_HasFeature(type, Py_TPFLAGS_LONG_SUBCLASS) ||
      b.site().trouble)
    return value;
  for (PyObject* method : methods) {
    if (!inherits(b, type, &PyLong_Type, method)) return value;
  }
  int64_t known = 0;
  if (value->constant && cpython::int_value(value->constant, known))
    return b.number(b.integer(known));
  Value plain{.object = value->object, .type = &PyLong_Type};
  return b.number(b.raw_int(&plain));
}

Instr* magnitude_of(Builder& b, Instr* integer) {
  Instr* sign = b.arithmetic(Op::Sar, integer, b.integer(63));
  return b.narrow(b.arithmetic(Op::SubChecked, b.arithmetic(Op::Xor, integer, sign), sign),
                  {0, INT64_MAX});
}

Instr* index_operand(Builder& b, Value* value, int operand) {
  bool usable =
      is_integral(operand < 0 ? value->type : b.type_of(value, operand)) && fits(b, value);
  return usable ? b.raw_int(value) : nullptr;
}

Value* operate_on_numbers(Builder& b, Operator op, Value* left, Value* right) {
  bool ints = is_integral(left->type) && is_integral(right->type);
  bool raw = fits(b, left) && fits(b, right);
  if (ints && op != Operator::TrueDivide && (!raw || b.site().has(jit::kHugeInt))) {
    return operate_on_wide(b, op, left, right);
  }
  if (!raw || b.site().trouble > 1) return nullptr;
  Instr* result = nullptr;
  if (!ints) {
    Instr* x = b.raw_float(left);
    result = operate_on_floats(b, op, x, b.raw_float(right));
  } else if (op == Operator::TrueDivide) {
    Instr* x = exact_float(b, left);
    result = divide_floats(b, x, exact_float(b, right));
  } else {
    Instr* x = b.raw_int(left);
    result = operate_on_ints(b, op, x, b.raw_int(right));
    if (result) guard_fresh_result(b, op, left, right);
  }
  if (!result) return nullptr;
  bool bitwise = op == Operator::And || op == Operator::Or || op == Operator::Xor;
  bool bools = left->type == &PyBool_Type && right->type == &PyBool_Type;
  return bitwise && bools ? b.boolean(result) : b.number(result);
}

Instr* compare_numbers(Builder& b, Cond cond, Value* left, Value* right) {
  bool ints = is_integral(left->type) && is_integral(right->type);
  if (!fits(b, left) || !fits(b, right)) return ints ? compare_wide(b, cond, left, right) : nullptr;
  Instr* x = ints ? b.raw_int(left) : exact_float(b, left);
  return b.compare(cond, x, ints ? b.raw_int(right) : exact_float(b, right));
}

}  // namespace ktjit::frontend
