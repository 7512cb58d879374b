// For changing which C function a built-in method runs.
#pragma once

#include "cpython/python.h"

namespace ktjit::cpython {

// CPython's tables of definitions may be read-only, so a descriptor gets a copy of its own.
template <class Definition>
Definition& own_copy(Definition*& definition) {
  return *(definition = new Definition(*definition));
}

inline PyObject* descriptor(PyTypeObject* type, const char* name, PyTypeObject* kind) {
  PyObject* found = PyDict_GetItemString(Ref(PyType_GetDict(type)).get(), name);
  return found && Py_IS_TYPE(found, kind) ? found : nullptr;
}

}  // namespace ktjit::cpython
