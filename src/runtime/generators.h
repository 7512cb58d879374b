// Resuming generators and coroutines without the interpreter.
#pragma once

#include "runtime/version.h"

namespace ktjit::runtime {

PySendResult resume_generator(PyObject* generator, PyObject* value, PyObject** result);
// For a version that is being retired.
void forget_resumes(const Version& version);

}  // namespace ktjit::runtime
