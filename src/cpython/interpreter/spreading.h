// When the interpreter makes `function(*arguments, **keywords)` through a vectorcall entry, it
// holds on to the tuple and the dict until the call is over. Without the entry they go first, and
// the arguments die with the function's other locals.
#pragma once

#include "cpython/python.h"

namespace ktjit::cpython {

// A call of a vectorcall entry, as the entry sees it.
struct Vectorcall {
  PyObject* function;
  PyObject* const* args;
  size_t positional;
  PyObject* names;
  const void* return_address;
  const void* stack;  // the caller's
};

// Learns how the interpreter makes such calls. `spreader` makes one of each form to its argument.
bool study_spreading(PyObject* spreader);
// Interprets a call that may be one, so that all dies in the usual order. It takes over `owned`,
// which has the arguments too.
PyObject* call_spreading(PyThreadState* thread, const Vectorcall& call, PyObject** owned);

}  // namespace ktjit::cpython
