// The patterns of `match`.
#include "cpython/objects/attributes.h"
#include "jit/frontend/lowering.h"

namespace ktjit::frontend {
namespace {

// The names that a class pattern reads, with null for the subject itself.
std::optional<std::vector<PyObject*>> names_read(Builder& b, PyTypeObject* type,
                                                 PyObject* keywords) {
  std::vector<PyObject*> names;
  if (int count = b.at().arg) {
    PyObject* key = KTJIT_NAME("__match_args__");
    PyObject* positional = cpython::lookup_in_class(type, key);
    if (!Py_IS_TYPE(type, &PyType_Type) || !b.depend_on_lookup(type, key)) return std::nullopt;
    if (!positional && count == 1 && cpython::matches_itself(type)) {
      names.push_back(nullptr);
    } else if (positional && PyTuple_CheckExact(positional) && count <= Py_SIZE(positional)) {
      names.assign(&PyTuple_GET_ITEM(positional, 0), &PyTuple_GET_ITEM(positional, 0) + count);
    } else {
      return std::nullopt;
    }
  }
  for (int i = 0; i < Py_SIZE(keywords); i++) names.push_back(PyTuple_GET_ITEM(keywords, i));
  // A name that comes twice is an error.
  auto usable = [&](PyObject* name) {
    return !name || (PyUnicode_CheckExact(name) && PyUnicode_CHECK_INTERNED(name) &&
                     std::ranges::count(names, name) == 1);
  };
  return std::ranges::all_of(names, usable) ? std::optional(names) : std::nullopt;
}

bool give_attributes(Builder& b, const std::vector<PyObject*>& names) {
  std::vector<Value*> values;
  for (PyObject* name : names) {
    std::optional<Lookup> found =
        name ? look_up_plainly(b, b.operand(0), name, true) : Lookup{b.operand(0), b.integer(1)};
    if (!found) return false;
    b.guard_that(found->present);
    if (!b.alive()) return true;
    values.push_back(found->take(b));
  }
  b.finish({tuple_of(b, values)});
  return true;
}

}  // namespace

// A match and a mismatch each keep their own arm as far as the jump that tells them apart, so that
// the tuple of attributes is never made.
bool lower_class_pattern(Builder& b) {
  const Instruction* at = &b.at();
  bool jumps = at[1].opcode == Opcode::Copy && at[2].opcode == Opcode::JumpIfNone &&
               at[2].handler == at->handler;
  int first = b.frame->index;
  int last = jumps ? first + 2 : first;
  PyObject* known = b.operand(1)->constant;
  PyObject* keywords = b.operand(2)->constant;
  if (!known || !PyType_Check(known) || !keywords || b.site().trouble) return false;
  if (split_by_class(b, 2, 0, last)) return true;
  auto* type = as<PyTypeObject>(known);
  std::optional<std::vector<PyObject*>> names = names_read(b, type, keywords);
  b.type_of(b.operand(0), 0);
  Instr* matches = names ? instance_of(b, b.operand(0), b.operand(1)) : nullptr;
  if (!matches) return false;
  auto go_on = [&] {
    if (last > first && b.alive()) b.frame->index++, b.lower_through(last);
    b.frame->index = first;
  };
  b.either(
      matches,
      [&] {
        bool reads = std::ranges::any_of(*names, std::identity());
        if (reads && !b.operand(0)->type && b.depend_on_instances(type))
          b.guard_type(b.operand(0), type);
        if (b.alive() && ((reads && !b.operand(0)->type) || !give_attributes(b, *names)))
          b.generic();
        go_on();
      },
      [&] { b.finish({b.constant(Py_None)}), go_on(); });
  b.frame->index = last;
  return true;
}

// Registering a class with an abstract one changes its flags, and nothing reports that.
bool lower_kind_pattern(Builder& b) {
  PyTypeObject* type = b.top()->type;
  if (type && PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE)) {
    b.push(b.boolean(b.integer(PyType_HasFeature(type, b.at().arg))));
    return true;
  }
  Instr* own =
      type ? b.address(type) : b.load(Rep::Int, {b.box(b.top()), layout.type, heap::kWorld});
  Instr* flags = b.load(Rep::Int, {own, offsetof(PyTypeObject, tp_flags), heap::kWorld});
  b.push(b.boolean(
      b.compare(Cond::Ne, b.arithmetic(Op::And, flags, b.integer(b.at().arg)), b.integer(0))));
  return true;
}

bool lower_length_pattern(Builder& b) {
  Instr* length = b.type_of(b.top(), 0) ? length_of(b, b.top()) : nullptr;
  if (length) b.push(b.number(length));
  return length;
}

}  // namespace ktjit::frontend
