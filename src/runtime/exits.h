// Leaving compiled code. An exit first writes down the frames that the interpreter would have, and
// the version returns. Versions that called it without frames add theirs the same way. Only then,
// with no compiled code left half done, do the frames come to exist and run.
#pragma once

#include "cpython/python.h"
#include "jit/exits.h"

namespace ktjit::runtime {

void* on_exit(jit::Registers* registers, jit::Cell* cell, uint32_t number);

// After a call of a version has exited: runs its frames and gives the call's result.
PyObject* finish_call(PyThreadState* thread);

// After a version that was entered in a frame has exited: runs the frames above that one, and
// leaves it ready to go on. False if an error is to leave it instead.
bool finish_in_frame(PyThreadState* thread);

// Runs the current frame to its end if it is `ready` to go on, and pops it if an error leaves it.
PyObject* interpret_frame(PyThreadState* thread, bool ready);

// For the result of a Python function that compiled code has called. Tools see an error in one at
// another offset than an error in C code.
PyObject* give_to_caller(PyThreadState* thread, PyObject* result);

}  // namespace ktjit::runtime
