// Changes that no watcher reports. Each is caught by standing in for the C function that makes it.
#pragma once

#include "cpython/python.h"

namespace ktjit::cpython {

// Each is called before the change, in the main interpreter, and may not run Python code.
struct Intercepts {
  void (*class_assigned)(PyTypeObject* old_class);
  void (*bases_assigned)(PyTypeObject* type);
  void (*locals_written)(PyCodeObject* code);
  // Another tool sets its events, for one code object or, with null, for all.
  void (*events_set)(PyCodeObject* code);
};

bool intercept(const Intercepts& handlers);

}  // namespace ktjit::cpython
