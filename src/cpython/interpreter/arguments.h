// When the interpreter calls a function through its vectorcall entry, it keeps the arguments on its
// stack, or in a tuple and a dict there, which it would otherwise move into the new frame. That
// would show in when a temporary dies.
#pragma once

#include "cpython/python.h"

namespace ktjit::cpython {

// If that is what is happening, this takes the references from there. Either way the caller owns
// one for each argument afterwards. False if the interpreter is spreading arguments, which it does
// better without the entry.
bool take_arguments(PyThreadState* thread, PyObject* function, PyObject* const* args, size_t count,
                    PyObject* names, PyObject** owned);

}  // namespace ktjit::cpython
