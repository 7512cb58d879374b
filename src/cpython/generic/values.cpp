// Generic forms of operators, containers, formatting and patterns.
#include "cpython/internal.h"
//
#include <algorithm>

#include "cpython/generic.h"

namespace ktjit::cpython::generic {
namespace {

PyObject* top(const Instruction& instruction, PyObject** words) {
  return words[instruction.reads - 1];
}

}  // namespace

PyObject* binary(const Instruction& instruction, PyObject** words) {
  return _PyEval_BinaryOps[instruction.arg](words[0], words[1]);
}

PyObject* to_bool(const Instruction& /*instruction*/, PyObject** words) {
  return truth(PyObject_IsTrue(words[0]));
}

PyObject* compare(const Instruction& instruction, PyObject** words) {
  PyObject* result = PyObject_RichCompare(words[0], words[1], instruction.arg);
  if (!result || !instruction.second || PyBool_Check(result)) return result;
  return truth(PyObject_IsTrue(Ref(result).get()));
}

PyObject* contains(const Instruction& instruction, PyObject** words) {
  int status = PySequence_Contains(words[1], words[0]);
  return truth(status < 0 ? status : status ^ instruction.arg);
}

PyObject* intrinsic(const Instruction& instruction, PyObject** words) {
  return _PyIntrinsics_UnaryFunctions[instruction.arg].func(PyThreadState_Get(), words[0]);
}

PyObject* intrinsic2(const Instruction& instruction, PyObject** words) {
  return _PyIntrinsics_BinaryFunctions[instruction.arg].func(PyThreadState_Get(), words[0],
                                                             words[1]);
}

PyObject* subscript(const Instruction& /*instruction*/, PyObject** words) {
  return PyObject_GetItem(words[0], words[1]);
}

PyObject* store_subscript(const Instruction& /*instruction*/, PyObject** words) {
  return done(PyObject_SetItem(words[1], words[2], words[0]));
}

PyObject* delete_subscript(const Instruction& /*instruction*/, PyObject** words) {
  return done(PyObject_DelItem(words[0], words[1]));
}

PyObject* load_slice(const Instruction& /*instruction*/, PyObject** words) {
  Ref slice(PySlice_New(words[1], words[2], nullptr));
  return slice ? PyObject_GetItem(words[0], slice.get()) : nullptr;
}

PyObject* store_slice(const Instruction& /*instruction*/, PyObject** words) {
  Ref slice(PySlice_New(words[2], words[3], nullptr));
  return slice ? done(PyObject_SetItem(words[1], slice.get(), words[0])) : nullptr;
}

PyObject* build_map(const Instruction& instruction, PyObject** words) {
  return _PyDict_FromItems(words, 2, words + 1, 2, instruction.arg);
}

PyObject* build_set(const Instruction& instruction, PyObject** words) {
  Ref set(PySet_New(nullptr));
  for (int i = 0; set && i < instruction.arg; i++) {
    if (PySet_Add(set.get(), words[i]) < 0) return nullptr;
  }
  return set.release();
}

PyObject* build_string(const Instruction& instruction, PyObject** words) {
  return _PyUnicode_JoinArray(Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_STR), words,
                              instruction.arg);
}

PyObject* list_append(const Instruction& instruction, PyObject** words) {
  return done(PyList_Append(words[0], top(instruction, words)));
}

PyObject* list_extend(const Instruction& instruction, PyObject** words) {
  PyObject* items = top(instruction, words);
  if (PyList_Extend(words[0], items) == 0) return Py_None;
  if (PyErr_ExceptionMatches(PyExc_TypeError) && !Py_TYPE(items)->tp_iter &&
      !PySequence_Check(items)) {
    PyErr_Clear();
    PyErr_Format(PyExc_TypeError, "Value after * must be an iterable, not %.200s",
                 Py_TYPE(items)->tp_name);
  }
  return nullptr;
}

PyObject* set_add(const Instruction& instruction, PyObject** words) {
  return done(PySet_Add(words[0], top(instruction, words)));
}

PyObject* set_update(const Instruction& instruction, PyObject** words) {
  return done(_PySet_Update(words[0], top(instruction, words)));
}

PyObject* map_add(const Instruction& instruction, PyObject** words) {
  return done(PyDict_SetItem(words[0], words[instruction.reads - 2], top(instruction, words)));
}

PyObject* dict_update(const Instruction& instruction, PyObject** words) {
  PyObject* update = top(instruction, words);
  if (PyDict_Update(words[0], update) == 0) return Py_None;
  if (PyErr_ExceptionMatches(PyExc_AttributeError)) release::blame_mapping(update);
  return nullptr;
}

PyObject* dict_merge(const Instruction& instruction, PyObject** words) {
  PyObject* update = top(instruction, words);
  if (PyDict_CheckExact(update) && !PyDict_GET_SIZE(update)) return Py_None;
  return release::merge_keywords(words[0], words[3], update) ? Py_None : nullptr;
}

PyObject* unpack(const Instruction& instruction, PyObject** words) {
  int count = instruction.pushes;
  if (release::unpack(PyThreadState_GetUnchecked(), words[0], instruction.arg, instruction.second,
                      words, count)) {
    return count == 1 ? words[0] : Py_None;
  }
  std::fill_n(words, count, nullptr);
  return nullptr;
}

PyObject* convert_value(const Instruction& instruction, PyObject** words) {
  return _PyEval_ConversionFuncs[instruction.arg](words[0]);
}

PyObject* format(const Instruction& instruction, PyObject** words) {
  return PyObject_Format(words[0], instruction.pops == 2 ? words[1] : nullptr);
}

PyObject* get_length(const Instruction& /*instruction*/, PyObject** words) {
  Py_ssize_t length = PyObject_Length(words[0]);
  return length < 0 ? nullptr : PyLong_FromSsize_t(length);
}

PyObject* match_class(const Instruction& instruction, PyObject** words) {
  PyObject* attributes =
      _PyEval_MatchClass(PyThreadState_Get(), words[0], words[1], instruction.arg, words[2]);
  return attributes || PyErr_Occurred() ? attributes : Py_None;
}

PyObject* match_keys(const Instruction& /*instruction*/, PyObject** words) {
  return _PyEval_MatchKeys(PyThreadState_Get(), words[0], words[1]);
}

PyObject* has_type_flag(const Instruction& instruction, PyObject** words) {
  return truth(PyType_HasFeature(Py_TYPE(words[0]), instruction.arg));
}

}  // namespace ktjit::cpython::generic
