// NumPy's scalars, as virtual objects around a raw number. NumPy reports the floating-point flags
// that an operation raises, and the overflow of an integer, so whatever could do either exits.
#include <cfloat>

#include "jit/frontend/foreign/numpy.h"

namespace ktjit::frontend {
namespace {

using cpython::Operator;
using cpython::scalar_class;
using cpython::ScalarClass;

const ScalarClass* number_class(const Value* value) {
  const ScalarClass* kind = scalar_class(value->type);
  return kind && kind->code != '?' ? kind : nullptr;
}

// Whether one is a scalar, and the other a scalar or a Python number.
bool are_operands(const Value* left, const Value* right) {
  auto is_number = [](const Value* value) { return number_class(value) || is_real(value->type); };
  return is_number(left) && is_number(right) && (number_class(left) || number_class(right));
}

// The class that both operands are converted to, or null where that is not plain to see.
const ScalarClass* common_class(const Value* left, const Value* right) {
  const ScalarClass* first = number_class(left);
  const ScalarClass* second = number_class(right);
  const ScalarClass& real = cpython::scalar_class_coded('d');
  if (first == &real || second == &real || left->type == &PyFloat_Type ||
      right->type == &PyFloat_Type) {
    return &real;
  }
  if (!first || !second || first == second) return first ? first : second;
  if (first->size < second->size) std::swap(first, second);
  return first->code == 'l' && second->size < first->size ? first : nullptr;
}

// A result that is tiny may have underflowed, unless a zero has made it so.
void guard_no_underflow(Builder& b, Operator op, Instr* result, Instr* x, Instr* y) {
  Instr* exact = b.compare(Cond::Gt, b.emit(Op::FAbs, Rep::Float, {result}), b.real(DBL_MIN));
  exact = b.arithmetic(Op::Or, exact, b.compare(Cond::Eq, x, b.real(0)));
  if (op == Operator::Multiply) {
    exact = b.arithmetic(Op::Or, exact, b.compare(Cond::Eq, y, b.real(0)));
  }
  b.guard_that(exact);
}

// Powers of other classes go through a ufunc, which may have a `pow` of its own.
bool has_float_form(Operator op, const Value* left, const Value* right) {
  if (op == Operator::Power) {
    return number_class(left) == &cpython::scalar_class_coded('d') &&
           (right->type == left->type || is_real(right->type));
  }
  return op == Operator::Add || op == Operator::Subtract || op == Operator::Multiply ||
         op == Operator::TrueDivide;
}

Value* operate_as_floats(Builder& b, Operator op, Value* left, Value* right) {
  Value* result = operate_on_numbers(b, op, left, right);
  if (!result) return nullptr;
  guard_finite(b, result->raw);
  // A sum that is tiny is exact, and so raises no flag.
  if (op != Operator::Add && op != Operator::Subtract) {
    Instr* x = b.raw_float(left);
    guard_no_underflow(b, op, result->raw, x, b.raw_float(right));
  }
  return make_scalar(b, cpython::scalar_class_coded('d'), result->raw);
}

Value* fitting_scalar(Builder& b, const ScalarClass& kind, Instr* raw) {
  const Element& element = *element_coded(kind.code);
  b.guard_within(raw, element.low, element.high);
  return make_scalar(b, kind, raw);
}

Value* operate_as_ints(Builder& b, Operator op, const ScalarClass& kind, Value* left,
                       Value* right) {
  if (op == Operator::Power || b.site().has(jit::kHugeInt)) return nullptr;
  // A Python int takes the scalar's class, and has to fit in it.
  for (Value** operand : {&left, &right}) {
    Value* number = as_number(b, *operand);
    Instr* raw = raw_element(b, *element_coded(kind.code), number, -1);
    if (!raw) return nullptr;
    *operand = b.number(raw);
  }
  if (op == Operator::TrueDivide) {
    return kind.size >= 4 ? operate_as_floats(b, op, left, right) : nullptr;
  }
  Value* result = operate_on_numbers(b, op, left, right);
  return result && result->is_number() ? fitting_scalar(b, kind, result->raw) : nullptr;
}

}  // namespace

Value* make_scalar(Builder& b, const ScalarClass& kind, Instr* raw) {
  if (kind.code != '?') {
    Value* number = b.number(raw);
    return b.virtual_object({Shape::Kind::Scalar, kind.type}, {&number, 1});
  }
  Instr* object =
      b.emit(Op::Select, Rep::Object,
             {b.compare(Cond::Ne, raw, b.integer(0)), b.immortal(cpython::numpy_bool(true)),
              b.immortal(cpython::numpy_bool(false))});
  if (!object->is_const()) object->flags |= ir::kImmortal;
  return b.object(object, kind.type);
}

Value* plain_number(Builder& b, Value* scalar) {
  const ScalarClass* kind = number_class(scalar);
  if (!kind) return nullptr;
  if (scalar->shape && scalar->fields[0]->is_number()) return b.number(scalar->fields[0]->raw);
  const Element& element = *element_coded(kind->code);
  return load_element(b, element,
                      {b.box(scalar), cpython::kScalarValue, 0, nullptr, element.width});
}

Value* as_number(Builder& b, Value* value) {
  return number_class(value) ? plain_number(b, value) : value;
}

Instr* truth_of_scalar(Builder& b, Value* scalar) {
  if (!scalar_class(scalar->type)) return nullptr;
  if (Value* number = plain_number(b, scalar)) return truth_of(b, number, 0);
  Instr* object = scalar->object;
  if (object->op == Op::Select) return object->inputs[0];
  Instr* byte = b.load(Rep::Int, {object, cpython::kScalarValue, 0, nullptr, ir::Width::U8});
  return b.compare(Cond::Ne, byte, b.integer(0));
}

Value* operate_on_scalars(Builder& b, Operator op, Value* left, Value* right) {
  const ScalarClass* kind = are_operands(left, right) ? common_class(left, right) : nullptr;
  if (!kind) return nullptr;
  if (kind->code != 'd') return operate_as_ints(b, op, *kind, left, right);
  if (!has_float_form(op, left, right)) return nullptr;
  Value* first = as_number(b, left);
  return operate_as_floats(b, op, first, as_number(b, right));
}

Value* compare_scalars(Builder& b, Cond cond, Value* left, Value* right) {
  if (!are_operands(left, right)) return nullptr;
  Value* first = as_number(b, left);
  Instr* truth = compare_numbers(b, cond, first, as_number(b, right));
  if (!truth) return nullptr;
  return b.at().gives_bool ? b.boolean(truth)
                           : make_scalar(b, cpython::scalar_class_coded('?'), truth);
}

Value* negate_scalar(Builder& b, Value* scalar) {
  const ScalarClass* kind = number_class(scalar);
  if (!kind) return nullptr;
  Instr* raw = plain_number(b, scalar)->raw;
  if (raw->rep == Rep::Float) return make_scalar(b, *kind, b.emit(Op::FNeg, Rep::Float, {raw}));
  return fitting_scalar(b, *kind, b.arithmetic(Op::SubChecked, b.integer(0), raw));
}

Value* magnitude_of_scalar(Builder& b, Value* scalar) {
  const ScalarClass* kind = number_class(scalar);
  if (!kind) return nullptr;
  Instr* raw = plain_number(b, scalar)->raw;
  if (raw->rep == Rep::Float) return make_scalar(b, *kind, b.emit(Op::FAbs, Rep::Float, {raw}));
  return fitting_scalar(b, *kind, magnitude_of(b, raw));
}

}  // namespace ktjit::frontend
