// Calling anything, and binding arguments to a Python function's parameters.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "cpython/code/bytecode.h"

namespace ktjit::cpython {

constexpr int kMaxParameters = 64;

// Which argument goes where, for a call that succeeds.
struct Binding {
  static constexpr int kDefault = -1;
  std::array<int8_t, kMaxParameters> sources;  // for each named parameter
  int named = 0;
  int extra_from = 0;           // positional arguments from here on go to *args
  uint64_t extra_keywords = 0;  // the keywords, by their place among the names, for **kwargs
};

// False where the call would fail, or needs the interpreter's own matching. Whether the defaults
// that it counts on exist is for the caller to check.
bool plan_binding(PyCodeObject* code, int positional, std::span<PyObject* const> names,
                  Binding& binding);

// The default of the parameter at this index, borrowed, or null.
PyObject* default_of(PyObject* function, int parameter);

// Moves owned arguments into `parameters`. If that is not possible it changes nothing.
bool bind_arguments(PyObject* function, PyObject** args, size_t positional, PyObject* names,
                    PyObject** parameters);

// A call of a Python function takes over its arguments, as the interpreter's does: that decides
// when a temporary dies. The function and the keywords' names are borrowed.
using FunctionCall = PyObject* (*)(PyThreadState* thread, PyObject* function, PyObject** args,
                                   size_t positional, PyObject* names);
PyObject* call_interpreted(PyThreadState* thread, PyObject* function, PyObject** args,
                           size_t positional, PyObject* names);
// The frame that it would run, or null with an error set.
Frame* bind_frame(PyThreadState* thread, PyObject* function, PyObject** args, size_t positional,
                  PyObject* names);
// The same call, with one argument for each parameter.
PyObject* call_bound(PyThreadState* thread, PyObject* function, PyObject** parameters, int count);

// What a `FunctionCall` does last, for a call that is made without one.
using CallEnding = PyObject* (*)(PyThreadState* thread, PyObject* result);
// Lets the generic forms reach compiled code. `entry` is what it installs in functions.
void route_calls(FunctionCall call, CallEnding ending, vectorcallfunc entry);
// Whether calling this object only runs its Python code.
bool is_ordinary_function(PyObject* object);

// Whether `call_definition` can call this C function with so many arguments besides `self`.
bool takes_directly(const PyMethodDef* definition, size_t count);
// The first word is `self`. Gives null, with no error set, if the function fails.
PyObject* call_definition(const PyMethodDef* definition, PyObject** words, intptr_t count);

// The generic forms of Call and CallKeywords. The second, and that of CallSpread, take over their
// operands.
PyObject* call_borrowing(const Instruction& instruction, PyObject** words);
PyObject* call_taking(const Instruction& instruction, PyObject** words);
PyObject* call_spread_taking(const Instruction& instruction, PyObject** words);

}  // namespace ktjit::cpython
