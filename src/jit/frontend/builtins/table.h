// The C functions and classes that the front end knows.
#pragma once

#include "jit/unit.h"

namespace ktjit::frontend {

class Builder;
struct Value;

// What the profile keeps of a callable that is neither a Python function nor a class.
jit::Target identify_builtin(PyObject* callable);

// False if the call at hand has to take its generic form.
bool lower_builtin_call(Builder& b, Value* callable);

}  // namespace ktjit::frontend
