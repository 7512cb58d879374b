// Resuming generators and coroutines without the interpreter.
#pragma once

#include "cpython/python.h"

namespace ktjit::runtime {

PySendResult resume_generator(PyObject* generator, PyObject* value, PyObject** result);

}  // namespace ktjit::runtime
