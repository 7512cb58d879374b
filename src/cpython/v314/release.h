// What sets CPython 3.14 apart.
#pragma once

#include "cpython/before315/objects.h"
#include "cpython/since314/objects.h"

namespace ktjit::cpython::release {

bool set_function_attribute(PyFunctionObject* function, int flag, PyObject* value);

// The first micro releases have an incremental collector, with another state.
inline bool has_generations() { return Py_Version >= 0x030E0500 && PY_VERSION_HEX >= 0x030E0500; }

}  // namespace ktjit::cpython::release
