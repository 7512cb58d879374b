// CPython's internal headers. It must be the first include, and only src/cpython may use it.
#pragma once

#define Py_BUILD_CORE_MODULE 1
#include <Python.h>
#include <opcode.h>

// The headers are written for C.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#include <internal/pycore_call.h>
#include <internal/pycore_ceval.h>
#include <internal/pycore_code.h>
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_function.h>
#include <internal/pycore_genobject.h>
#include <internal/pycore_intrinsics.h>
#include <internal/pycore_list.h>
#include <internal/pycore_long.h>
#include <internal/pycore_moduleobject.h>
#include <internal/pycore_object.h>
#include <internal/pycore_obmalloc.h>
#include <internal/pycore_pyerrors.h>
#include <internal/pycore_pymem.h>
#include <internal/pycore_range.h>
#include <internal/pycore_runtime.h>
#include <internal/pycore_setobject.h>
#include <internal/pycore_tuple.h>
#include <internal/pycore_typeobject.h>
#include <internal/pycore_unicodeobject.h>

#include "cpython/python.h"
#include "release.h"
#pragma GCC diagnostic pop

namespace ktjit::cpython {

// Objects that CPython declares in no header. `verify_layout` checks each on a live specimen.
struct ArrayObject {
  PyVarObject base;
  char* items;
  Py_ssize_t allocated;
  const char* descriptor;  // starts with the type code
  PyObject* weakrefs;
};

// The iterators of lists, tuples, strings, bytes, bytearrays and arrays, and reversed lists.
struct SequenceIterator {
  PyObject base;
  Py_ssize_t index;
  PyObject* sequence;
};

struct EnumerateObject {
  PyObject base;
  Py_ssize_t index;
  PyObject* iterator;
  PyObject* result;
  PyObject* long_index;
};

struct ZipObject {
  PyObject base;
  Py_ssize_t size;
  PyObject* iterators;
  PyObject* result;
  int strict;
};

struct DictIterator {
  PyObject base;
  PyDictObject* dict;
  Py_ssize_t used;
  Py_ssize_t position;
  PyObject* result;
  Py_ssize_t remaining;
};

struct SetIterator {
  PyObject base;
  PyObject* set;
  Py_ssize_t used;
  Py_ssize_t position;
  Py_ssize_t remaining;
};

// The start of a dict view, of `f_locals`, and of a class method or static
// method.
struct ContainerHolder {
  PyObject base;
  PyObject* container;
};

struct DequeObject {
  PyVarObject base;
  void* blocks[2];
  Py_ssize_t indices[2];
  size_t state;
  Py_ssize_t limit;
  Py_ssize_t spare_count;
  void* spare_blocks[16];
  PyObject* weakrefs;
};

struct DefaultDict {
  PyDictObject base;
  PyObject* factory;
};

struct RangeObject {
  PyObject base;
  PyObject* start;
  PyObject* stop;
  PyObject* step;
  PyObject* length;
};

struct PropertyObject {
  PyObject base;
  PyObject* getter;
  PyObject* setter;
};

struct TupleGetter {
  PyObject base;
  Py_ssize_t index;
};

inline PyDictKeysObject* shared_keys(PyTypeObject* type) {
  return reinterpret_cast<PyHeapTypeObject*>(type)->ht_cached_keys;
}

inline PyDictValues* inline_values(PyObject* object) {
  return reinterpret_cast<PyDictValues*>(reinterpret_cast<char*>(object) +
                                         Py_TYPE(object)->tp_basicsize);
}

inline PyObject*& field_at(PyObject* object, Py_ssize_t offset) {
  return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object) + offset);
}

}  // namespace ktjit::cpython
