// Errors in the interpreter's frames, and making the interpreter leave one.
#pragma once

#include "cpython/code/bytecode.h"

namespace ktjit::cpython {

void add_traceback(PyThreadState* thread);
// What a handler that wants the position of the error finds on its stack.
PyObject* error_position(PyThreadState* thread);

// Does what the interpreter does with the error that `failed` has set in the current frame. True if
// the frame now stands at a handler; if not, its stack is empty, the error is still set, and tools
// have seen it leave. `in_callee` says that the error is that of a Python function it has called.
bool unwind(PyThreadState* thread, const Bytecode& bytecode, const Instruction& failed,
            bool in_callee = false);

// Make the interpreter leave the current frame, which it is running, with no further events or
// traceback.
void redirect_to_return(PyThreadState* thread, PyObject* result);
void redirect_to_raise(PyThreadState* thread);

}  // namespace ktjit::cpython
