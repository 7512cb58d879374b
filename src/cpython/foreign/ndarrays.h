// NumPy's arrays and scalars, known without its headers. Nothing here runs foreign code.
#pragma once

#include <cstdint>

#include "cpython/python.h"

namespace ktjit::cpython {

// These follow NumPy's binary interface. No class is recognized until specimens have borne it out.
struct Dtype {
  PyObject base;
  PyTypeObject* scalar;
  int64_t identity;  // its kind, code, byte order and number
};

struct Ndarray {
  static constexpr int kWritable = 0x400;
  static constexpr int kWarnsOnWrite = INT32_MIN;

  PyObject base;
  char* data;
  int dimensions;
  Py_ssize_t* shape;
  Py_ssize_t* strides;
  PyObject* owner;
  Dtype* dtype;
  int flags;
};

constexpr int kScalarValue = sizeof(PyObject);

struct ScalarClass {
  const char* name;
  char code;
  int size;
  PyTypeObject* type = nullptr;
  int64_t identity = 0;  // of its dtype
};

// Looks for NumPy 2 and checks its layouts, if this is one of its objects.
void learn_numpy(PyObject* object);

bool is_ndarray(const PyTypeObject* type);
// Null for any class but these: float64, bool, and the integers whose values all fit in an int64.
const ScalarClass* scalar_class(const PyTypeObject* type);
const ScalarClass& scalar_class_coded(char code);
// They are immortal.
PyObject* numpy_bool(bool value);

// The class of an array's elements and its number of dimensions, in a byte for the profile.
struct ArrayForm {
  const ScalarClass* element;  // null if the array has other elements or too many dimensions
  int dimensions;
};
uint8_t encode_form(PyObject* array);
ArrayForm decode_form(uint8_t byte);
// Whether the elements along its last axis have gaps between them.
bool has_gaps(PyObject* array);

// The value of an int or of an integer scalar. For anything else, one that is out of all bounds.
int64_t index_value(PyObject* object);

// For a class other than bool. They do not fail.
PyObject* box_integer_scalar(PyTypeObject* type, int64_t value);
PyObject* box_float_scalar(PyTypeObject* type, double value);

}  // namespace ktjit::cpython
