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

// Pops the current frame, which an error leaves. Gives null.
PyObject* abandon_frame(PyThreadState* thread);

}  // namespace ktjit::runtime
