// The instructions that the releases from 3.14 on share. Each of their `release.cpp` includes this.
#pragma once

#include "cpython/internal.h"
//
#include "cpython/code/decoding.h"
#include "cpython/generic.h"
#include "cpython/interpreter/calls.h"

namespace ktjit::cpython::release {

inline PyObject* build_interpolation(const Instruction& instruction, PyObject** words) {
  PyObject* format = instruction.arg & 1 ? words[2] : Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_STR);
  return _PyInterpolation_Build(words[0], words[1], instruction.arg >> 2, format);
}

inline PyObject* build_template(const Instruction& /*instruction*/, PyObject** words) {
  return _PyTemplate_Build(words[0], words[1]);
}

// Gives a method of the `with` protocol, and its `self` if it is unbound.
inline PyObject* load_special(const Instruction& instruction, PyObject** words) {
  PyObject* owner = words[0];
  const _Py_SpecialMethod& special = _Py_SpecialMethods[instruction.arg];
  words[0] = words[1] = nullptr;
  PyObject* found = _PyType_Lookup(Py_TYPE(owner), special.name);
  if (!found) {
    bool suggest = _PyEval_SpecialMethodCanSuggest(owner, instruction.arg);
    return PyErr_Format(PyExc_TypeError, suggest ? special.error_suggestion : special.error, owner);
  }
  bool unbound = PyType_HasFeature(Py_TYPE(found), Py_TPFLAGS_METHOD_DESCRIPTOR);
  words[0] = unbound ? Py_NewRef(found) : _PyObject_LookupSpecial(owner, special.name);
  if (!words[0]) return nullptr;
  words[1] = unbound ? Py_NewRef(owner) : absent();
  return Py_None;
}

// The interpreter's table of these moves between micro releases, so this asks the interpreter.
inline PyObject* common_constant(int index) {
  static PyObject* known[NUM_COMMON_CONSTANTS] = {PyExc_AssertionError, PyExc_NotImplementedError,
                                                  as_object(&PyTuple_Type)};
  if (index >= NUM_COMMON_CONSTANTS) return nullptr;
  if (known[index]) return known[index];
  const char units[] = {LOAD_COMMON_CONSTANT, static_cast<char>(index), RETURN_VALUE, 0};
  Ref bytes(PyBytes_FromStringAndSize(units, sizeof units));
  PyObject* none = Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_TUPLE);
  PyObject* name = Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_STR);
  PyObject* table = Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_BYTES);
  Ref code(bytes ? as_object(PyUnstable_Code_New(0, 0, 0, 1, 0, bytes.get(), none, none, none, none,
                                                 none, name, name, name, 1, table, table))
                 : nullptr);
  Ref space(PyDict_New());
  if (code && space) known[index] = PyEval_EvalCode(code.get(), space.get(), space.get());
  PyErr_Clear();
  return known[index];
}

inline bool decode_since_314(Decoding& d) {
  switch (d.opcode) {
    case NOT_TAKEN: d.is(Opcode::Nop, 0, 0); break;
    case POP_ITER: d.is(Opcode::Pop, 1 + kCursorSlots, 0); break;
    case LOAD_FAST_BORROW: d.is(Opcode::LoadFast, 0, 1); break;
    case LOAD_FAST_BORROW_LOAD_FAST_BORROW: d.is(Opcode::LoadFast, 0, 2).with_pair(); break;
    case LOAD_SMALL_INT: d.is(Opcode::LoadConst, 0, 1).with(PyLong_FromLong(d.arg & 255)); break;
    case LOAD_COMMON_CONSTANT:
      if (PyObject* constant = common_constant(d.arg)) d.is(Opcode::LoadConst, 0, 1).with(constant);
      break;
    case BINARY_OP:
      if (d.arg != NB_SUBSCR) return false;
      d.is(Opcode::Subscript, 2, 1, generic::subscript).operating();
      break;
    case LOAD_SPECIAL:
      d.is(Opcode::LoadSpecial, 1, 2, load_special).with(_Py_SpecialMethods[d.arg & 3].name);
      break;
    case BUILD_INTERPOLATION: d.generic(build_interpolation, 2 + (d.arg & 1), 1); break;
    case BUILD_TEMPLATE: d.generic(build_template, 2, 1); break;
    case CALL_FUNCTION_EX: d.is(Opcode::CallSpread, 4, 1); break;
    default: return false;
  }
  return true;
}

}  // namespace ktjit::cpython::release
