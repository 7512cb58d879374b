// Operators: which operands go to raw numbers, to a quiet helper, or to a method that is inlined.
#include "cpython/objects/attributes.h"
#include "cpython/objects/sequences.h"
#include "cpython/objects/tables.h"
#include "jit/frontend/foreign/numpy.h"
#include "jit/frontend/lowering.h"

namespace ktjit::frontend {
namespace {

using cpython::Operator;
using ir::Continuation;

const ir::Helper kPlainEqual = helper<cpython::plain_equal>(
    {.name = "plain_equal", .traits = ir::kValue, .heap = heap::kWorld});
const ir::Helper kPlainOrder =
    helper<cpython::plain_order>({.name = "plain_order", .traits = ir::kValue});
const ir::Helper kAddLists =
    helper<cpython::add_lists>({.name = "add_lists", .traits = ir::kOwned});
const ir::Helper kIntersection =
    helper<cpython::intersection>({.name = "intersection", .traits = ir::kOwned});
const ir::Helper kDifference =
    helper<cpython::difference>({.name = "difference", .traits = ir::kOwned});
const ir::Helper kIsSubset = helper<cpython::is_subset>(
    {.name = "is_subset", .traits = ir::kValue, .heap = heap::kTableShape});

// In the order of cpython::Operator and of the rich comparisons.
constexpr std::string_view kOperatorNames[] = {"add", "and",     "floordiv", "lshift", "matmul",
                                               "mul", "mod",     "or",       "pow",    "rshift",
                                               "sub", "truediv", "xor"};
constexpr std::string_view kComparisonNames[] = {"lt", "le", "eq", "ne", "gt", "ge"};
constexpr Cond kComparisons[] = {Cond::Lt, Cond::Le, Cond::Eq, Cond::Ne, Cond::Gt, Cond::Ge};

// The classes' dicts keep these names interned, and the tree keeps those that it has edges for.
cpython::Ref special_name(std::string_view prefix, std::string_view name) {
  std::string text = "__" + std::string(prefix) + std::string(name) + "__";
  cpython::Ref interned(PyUnicode_InternFromString(text.c_str()));
  if (!interned) throw std::bad_alloc();
  return interned;
}

bool lacks(Builder& b, PyTypeObject* type, PyObject* name) {
  return !cpython::lookup_in_class(type, name) && b.depend_on_lookup(type, name);
}

bool is_user_class(PyTypeObject* type) {
  return type && !PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE);
}

// The right operand's method would come first if its class were derived from the left's.
bool left_goes_first(Builder& b, Value* left, Value* right) {
  return is_user_class(left->type) && right->type && b.depend_on_class(right->type) &&
         (right->type == left->type || !PyType_IsSubtype(right->type, left->type));
}

bool invoke_operator(Builder& b, Value* left, Value* right) {
  std::string_view name = kOperatorNames[b.at().arg % cpython::kOperatorCount];
  if (is_real(left->type) && is_user_class(right->type)) {
    bool unrelated = !PyType_IsSubtype(right->type, &PyLong_Type) &&
                     !PyType_IsSubtype(right->type, &PyFloat_Type);
    return unrelated &&
           invoke_special(b, special_name("r", name).get(), {right, left}, Continuation::Operator);
  }
  if (!left_goes_first(b, left, right)) return false;
  bool in_place =
      b.at().arg >= cpython::kOperatorCount && !lacks(b, left->type, special_name("i", name).get());
  return invoke_special(b, special_name(in_place ? "i" : "", name).get(), {left, right},
                        Continuation::Operator);
}

Value* operate_on_derived_ints(Builder& b, Operator op, Value* left, Value* right) {
  auto is_number = [](PyTypeObject* type) {
    return type && (type == &PyFloat_Type || PyType_HasFeature(type, Py_TPFLAGS_LONG_SUBCLASS));
  };
  if (!is_number(left->type) || !is_number(right->type) ||
      (is_real(left->type) && is_real(right->type)))
    return nullptr;
  std::string_view name = kOperatorNames[static_cast<int>(op)];
  cpython::Ref names[] = {special_name("", name), special_name("r", name), special_name("i", name)};
  for (Value** operand : {&left, &right}) {
    *operand = as_plain_int(b, *operand, {names[0].get(), names[1].get(), names[2].get()});
    if (!is_real((*operand)->type)) return nullptr;
  }
  return operate_on_numbers(b, op, left, right);
}

// Operators on built-in objects that run no foreign code and never check for signals.
Value* operate_quietly(Builder& b, Operator op, PyTypeObject* left, PyTypeObject* right) {
  bool in_place = b.at().arg >= cpython::kOperatorCount;
  bool immutable = left == &PyTuple_Type || left == &PyUnicode_Type || left == &PyBytes_Type;
  const ir::Helper* own = left == &PyList_Type && right == left && op == Operator::Add ? &kAddLists
                          : !is_set(left) || !is_set(right)                            ? nullptr
                          : op == Operator::And      ? &kIntersection
                          : op == Operator::Subtract ? &kDifference
                                                     : nullptr;
  if (own && (!in_place || left == &PyFrozenSet_Type)) {
    Instr* first = b.box(b.operand(0));
    Instr* result = b.call(*own, {first, b.box(b.operand(1))});
    b.guard(Cond::Ne, result, b.null());
    return b.object(result, left);
  }
  if (left == &PyList_Type && op == Operator::Add && is_list_or_tuple(right) && in_place) {
    return b.quietly(left, heap::kListShape | heap::kListItems);
  }
  bool joins =
      (op == Operator::Add && left == right) || (op == Operator::Multiply && is_integral(right));
  if (joins && (immutable || (left == &PyList_Type && !in_place))) return b.quietly(left);
  bool linear = op == Operator::Add || op == Operator::Subtract || op == Operator::And ||
                op == Operator::Or || op == Operator::Xor || op == Operator::LeftShift ||
                op == Operator::RightShift;
  if (linear && left == &PyLong_Type && right == left) return b.quietly(left);
  bool simple = op == Operator::Add || op == Operator::Subtract || op == Operator::Multiply ||
                op == Operator::TrueDivide;
  auto numeric = [](PyTypeObject* type) { return type == &PyComplex_Type || is_real(type); };
  bool complex = left == &PyComplex_Type || right == &PyComplex_Type;
  return simple && complex && numeric(left) && numeric(right) ? b.quietly(&PyComplex_Type)
                                                              : nullptr;
}

bool compares_by_identity(Builder& b, PyTypeObject* type) {
  return type == Py_TYPE(Py_None) ||
         (type && type->tp_richcompare == PyBaseObject_Type.tp_richcompare &&
          std::ranges::all_of(kComparisonNames, [&](std::string_view name) {
            return b.depend_on_lookup(type, special_name("", name).get());
          }));
}

Instr* same_object(Builder& b, Value* left, Value* right) {
  if (left == right) return b.integer(1);
  if (left->constant && right->constant) return b.integer(left->constant == right->constant);
  if (left->type && right->type && left->type != right->type) return b.integer(0);
  if (left->type == &PyBool_Type && right->type == &PyBool_Type) {
    Instr* first = b.raw_int(left);
    return b.compare(Cond::Eq, first, b.raw_int(right));
  }
  // What has no object yet is no other value, unless it comes out as a cached one.
  auto fresh = [](const Value* value) {
    bool cached = value->type == &PyLong_Type || (value->shape && value->fields.empty());
    return !value->object && value->has_identity() && !cached;
  };
  if (fresh(left) || fresh(right)) return b.integer(0);
  auto pointer = [&](Value* value, const Value* other) {
    bool never_number = other->type && other->type != &PyLong_Type && other->type != &PyFloat_Type;
    return value->lazy && never_number ? value->object : b.box(value);
  };
  Instr* first = pointer(left, right);
  return b.compare(Cond::Eq, first, pointer(right, left));
}

// For `==` on any two values. It exits if they turn out to have methods of their own for it.
Instr* equal_plainly(Builder& b, Value* left, Value* right) {
  Instr* first = b.box(left);
  Instr* outcome = b.call(kPlainEqual, {first, b.box(right)});
  b.guard_within(outcome, 0, INT64_MAX);
  return b.narrow(outcome, {0, 1});
}

Instr* compare_values(Builder& b, Cond cond, Value* left, Value* right);

// As containers compare their items: an object equals itself, even a NaN.
Instr* equal_as_items(Builder& b, Value* left, Value* right) {
  if (left == right) return b.integer(1);
  bool exact =
      left->type && right->type && left->type != &PyFloat_Type && !is_user_class(left->type);
  Instr* outcome = exact ? compare_values(b, Cond::Eq, left, right) : nullptr;
  return outcome ? outcome : equal_plainly(b, left, right);
}

Instr* compare_tuples(Builder& b, Cond cond, Value* left, Value* right) {
  if (b.site().trouble) return nullptr;
  if (cond != Cond::Eq && cond != Cond::Ne) {
    Instr* first = b.box(left);
    Instr* order = b.call(kPlainOrder, {first, b.box(right)});
    b.guard(Cond::Ne, order, b.integer(cpython::kIncomparable));
    return b.compare(cond, order, b.integer(0));
  }
  if (!left->shape) std::swap(left, right);
  Instr* equal = nullptr;
  auto others = left->shape ? known_items(b, right) : std::nullopt;
  if (others && others->size() == left->fields.size()) {
    std::vector<Value*> items(left->fields.begin(), left->fields.end());
    equal = b.integer(1);
    for (size_t i = 0; i < items.size(); i++) {
      equal = b.arithmetic(Op::And, equal, equal_as_items(b, items[i], (*others)[i]));
    }
  } else {
    equal = equal_plainly(b, left, right);
  }
  return cond == Cond::Eq ? equal : b.negate(equal);
}

Instr* compare_values(Builder& b, Cond cond, Value* left, Value* right) {
  PyTypeObject* type = left->type;
  if (is_real(type) && is_real(right->type)) {
    if (Instr* outcome = compare_numbers(b, cond, left, right)) return outcome;
    return b.at().opcode == Opcode::Compare && left == b.operand(0) && right == b.operand(1)
               ? b.raw_int(b.quietly(&PyBool_Type))
               : nullptr;
  }
  if (type == &PyUnicode_Type && right->type == type) return compare_strings(b, cond, left, right);
  if (type == &PyTuple_Type && right->type == type) return compare_tuples(b, cond, left, right);
  if (is_set(type) && is_set(right->type) && (cond == Cond::Le || cond == Cond::Ge) &&
      !b.site().trouble) {
    if (cond == Cond::Ge) std::swap(left, right);
    Instr* outcome = b.call(kIsSubset, {left->object, right->object, b.integer(0)});
    b.guard_within(outcome, 0, INT64_MAX);
    return b.narrow(outcome, {0, 1});
  }
  if (cond != Cond::Eq && cond != Cond::Ne) return nullptr;
  auto aloof = [&](PyTypeObject* one) {
    return is_real(one) || one == &PyUnicode_Type || one == &PyTuple_Type ||
           compares_by_identity(b, one);
  };
  if (!aloof(type) || !aloof(right->type)) return nullptr;
  Instr* same = same_object(b, left, right);
  return cond == Cond::Eq ? same : b.negate(same);
}

Instr* find_in_sequence(Builder& b, Value* sequence, Value* item) {
  constexpr size_t kMaxUnrolled = 6;
  auto items = known_items(b, sequence);
  if (items && items->size() <= kMaxUnrolled && b.type_of(item, 0)) {
    Instr* found = b.integer(0);
    for (Value* other : *items) found = b.arithmetic(Op::Or, found, equal_as_items(b, other, item));
    return found;
  }
  Instr* index = index_in(b, sequence, item);
  return b.compare(Cond::Lt, index, length_of(b, sequence));
}

bool give(Builder& b, Value* result) {
  if (result) b.finish({result});
  return result;
}

bool give_truth(Builder& b, Instr* truth) { return give(b, truth ? b.boolean(truth) : nullptr); }

}  // namespace

bool lower_binary(Builder& b) {
  Value* left = b.operand(0);
  Value* right = b.operand(1);
  if (!b.expected_type(left, 0) || !b.expected_type(right, 1)) return false;
  auto op = static_cast<Operator>(b.at().arg % cpython::kOperatorCount);
  PyTypeObject* first = b.type_of(left, 0);
  PyTypeObject* second = b.type_of(right, 1);
  if (is_real(first) && is_real(second) && give(b, operate_on_numbers(b, op, left, right)))
    return true;
  if (give(b, operate_on_scalars(b, op, left, right))) return true;
  if (b.site().trouble && !is_real(first)) return false;
  if (give(b, operate_on_derived_ints(b, op, left, right))) return true;
  if (op == Operator::Add && first == &PyUnicode_Type && second == first)
    return lower_concatenation(b);
  return give(b, operate_quietly(b, op, first, second)) || invoke_operator(b, left, right);
}

bool lower_unary(Builder& b) {
  Value* value = b.top();
  PyTypeObject* type = b.type_of(value, 0);
  Opcode opcode = b.at().opcode;
  if (is_user_class(type)) {
    cpython::Ref name = special_name("", opcode == Opcode::Negate   ? "neg"
                                         : opcode == Opcode::Invert ? "invert"
                                                                    : "pos");
    if (invoke_special(b, name.get(), {value}, Continuation::Push)) return true;
    value = as_plain_int(b, value, {name.get()});
    type = value->type;
  }
  if (opcode == Opcode::Negate && give(b, negate_scalar(b, value))) return true;
  if (type != &PyLong_Type && type != &PyFloat_Type) return false;
  if (opcode == Opcode::Positive) return give(b, value);
  if (type == &PyFloat_Type) {
    return opcode == Opcode::Negate &&
           give(b, b.number(b.emit(Op::FNeg, Rep::Float, {b.raw_float(value)})));
  }
  Instr* raw = index_operand(b, value, 0);
  if (!raw) {
    Value* operand = b.number(b.integer(opcode == Opcode::Negate ? 0 : -1));
    return give(b, operate_on_wide(b, Operator::Subtract, operand, value));
  }
  return give(b, b.number(opcode == Opcode::Negate ? b.arithmetic(Op::SubChecked, b.integer(0), raw)
                                                   : b.arithmetic(Op::Xor, raw, b.integer(-1))));
}

bool lower_compare(Builder& b) {
  Value* left = b.operand(0);
  Value* right = b.operand(1);
  if (!b.expected_type(left, 0) || !b.expected_type(right, 1)) return false;
  b.type_of(left, 0);
  b.type_of(right, 1);
  if (give(b, compare_scalars(b, kComparisons[b.at().arg], left, right))) return true;
  auto plain = [&](Value* value) {
    constexpr int kMirrored[] = {4, 5, 2, 3, 0, 1};
    if (!is_user_class(value->type)) return value;
    return as_plain_int(b, value,
                        {special_name("", kComparisonNames[b.at().arg]).get(),
                         special_name("", kComparisonNames[kMirrored[b.at().arg]]).get()});
  };
  Value* first = plain(left);
  Value* second = plain(right);
  if (!is_real(first->type) || !is_real(second->type)) first = left, second = right;
  return give_truth(b, compare_values(b, kComparisons[b.at().arg], first, second)) ||
         (left_goes_first(b, left, right) &&
          invoke_special(b, special_name("", kComparisonNames[b.at().arg]).get(), {left, right},
                         Continuation::Operator));
}

Instr* truth_of(Builder& b, Value* value, int operand) {
  PyTypeObject* type = b.type_of(value, operand);
  if (!type) return nullptr;
  value = as_plain_int(b, value, {KTJIT_NAME("__bool__")});
  type = value->type;
  if (type == Py_TYPE(Py_None)) return b.integer(0);
  if (type == &PyFloat_Type) return b.compare(Cond::Ne, b.raw_float(value), b.real(0));
  if (value->is(Shape::Kind::Unsigned) && value->fields[0]->is_number()) {
    return b.compare(Cond::Ne, value->fields[0]->raw, b.integer(0));
  }
  if (is_integral(type)) {
    Instr* raw = index_operand(b, value, operand);
    return raw ? b.compare(Cond::Ne, raw, b.integer(0)) : nullptr;
  }
  if (Instr* truth = truth_of_scalar(b, value)) return truth;
  if (!lacks(b, type, KTJIT_NAME("__bool__"))) return nullptr;
  if (Instr* length = size_of(b, value)) return b.compare(Cond::Ne, length, b.integer(0));
  return lacks(b, type, KTJIT_NAME("__len__")) ? b.integer(1) : nullptr;
}

bool lower_truth(Builder& b) {
  Value* value = b.top();
  if (b.at().opcode == Opcode::Not) {
    if (!value->type) b.learn_type(value, &PyBool_Type);
    return give_truth(b, b.negate(b.raw_int(value)));
  }
  return give_truth(b, truth_of(b, value, 0)) ||
         invoke_special(b, KTJIT_NAME("__bool__"), {value}, Continuation::Operator);
}

void lower_identity(Builder& b) {
  Instr* same = same_object(b, b.operand(0), b.operand(1));
  give_truth(b, b.at().arg ? b.negate(same) : same);
}

bool lower_contains(Builder& b) {
  Value* item = b.operand(0);
  Value* container = b.operand(1);
  PyTypeObject* type = b.type_of(container, 1);
  if (b.site().trouble) return false;
  Instr* found = nullptr;
  if (acts_as_dict(b, type, KTJIT_NAME("__contains__")) || is_set(type)) {
    std::optional<Probe> probed = probe(b, container, item, 0);
    if (!probed) return false;
    found = is_present(b, *probed);
  } else if (container->is(Shape::Kind::Range) && container->fields[2]->is_number() &&
             container->fields[2]->raw->is_const(1) && container->fields[0]->is_number() &&
             container->fields[1]->is_number() && index_operand(b, item, 0)) {
    found = b.arithmetic(Op::And, b.compare(Cond::Ge, item->raw, container->fields[0]->raw),
                         b.compare(Cond::Lt, item->raw, container->fields[1]->raw));
  } else if (type == &PyTuple_Type || type == &PyList_Type) {
    found = find_in_sequence(b, container, item);
  } else if (type == &PyUnicode_Type && b.type_of(item, 0) == type) {
    found = find_in_string(b, container, item);
  } else {
    return invoke_special(b, KTJIT_NAME("__contains__"), {container, item}, Continuation::Operator);
  }
  return give_truth(b, b.at().arg ? b.negate(found) : found);
}

}  // namespace ktjit::frontend
