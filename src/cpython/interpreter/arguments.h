// When the interpreter calls a function through its vectorcall entry, it keeps the arguments on its
// stack, where it would otherwise move them into the new frame. That would show in when a temporary
// dies.
#pragma once

#include "cpython/python.h"

namespace ktjit::cpython {

// If that is what is happening, this takes the references from there. Either way the caller owns
// one for each argument afterwards. False if the interpreter may be spreading arguments, which
// calls for `call_spreading`.
bool take_arguments(PyThreadState* thread, PyObject* function, PyObject* const* args, size_t count,
                    PyObject* names, PyObject** owned);

}  // namespace ktjit::cpython
