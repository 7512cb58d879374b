// What sets CPython 3.14 apart.
#pragma once

#include "cpython/before315/objects.h"
#include "cpython/since314/objects.h"

namespace ktjit::cpython::release {

bool set_function_attribute(PyFunctionObject* function, int flag, PyObject* value);

// The first micro releases have an incremental collector, and their headers lack these fields.
constexpr int kGenerationsOffset =
    offsetof(_gc_runtime_state, permanent_generation) - NUM_GENERATIONS * sizeof(gc_generation);
constexpr int kYoungPointerOffset = offsetof(_gc_runtime_state, heap_size) + 5 * sizeof(void*);

}  // namespace ktjit::cpython::release
