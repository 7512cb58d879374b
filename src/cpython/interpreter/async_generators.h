// An async generator is resumed through a small awaitable, and wraps each value that it yields.
#pragma once

#include "cpython/python.h"

namespace ktjit::cpython {

// Sends those awaitables' steps through `resume`, if their layout is the known one.
void route_async_resumes(sendfunc resume);

// These two take over no reference. The first gives null if it is for CPython to make the object.
PyObject* new_async_step(PyObject* iterator);
PyObject* wrap_async_value(PyObject* value);

// Whether `send_to_async_step` can take this receiver and value.
bool is_ready_async_step(PyObject* receiver, PyObject* value);
// As `am_send`: the step returns what its generator yields.
PySendResult send_to_async_step(PyObject* step, PyObject* value, PyObject** result);

// For a step that has been used up: takes its generator out, and so leaves it empty. Else null.
PyObject* take_from_spent_step(PyObject* object);

}  // namespace ktjit::cpython
