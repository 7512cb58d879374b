// The ways into compiled code.
#pragma once

#include "runtime/version.h"

namespace ktjit::runtime {

// The interpreter's events. They count, record, and take a frame over where there is a version.
PyObject* on_start(PyObject* self, PyObject* const* args, Py_ssize_t count);
PyObject* on_resume(PyObject* self, PyObject* const* args, Py_ssize_t count);
PyObject* on_jump(PyObject* self, PyObject* const* args, Py_ssize_t count);
PyObject* on_instruction(PyObject* self, PyObject* const* args, Py_ssize_t count);

// A function's vectorcall entry.
PyObject* enter_from_c(PyObject* function, PyObject* const* args, size_t flagged, PyObject* names);
// A call from compiled code whose target was unknown, and one whose target has no version.
PyObject* call_function(PyThreadState* thread, PyObject* function, PyObject** args,
                        size_t positional, PyObject* names);
PyObject* call_uncompiled(PyThreadState* thread);

// Whether an in-frame version's namespaces are the frame's.
bool fits(const Version& version, cpython::Frame* frame);

}  // namespace ktjit::runtime
