// What the engine knows, as plain Python data for `ktjit.stats`, `versions` and `tree`.
#pragma once

#include "cpython/python.h"

namespace ktjit::runtime {

PyObject* describe_statistics(bool running);
PyObject* describe_versions(PyCodeObject* code);
// A list of edges: each a dict of its label, its state, what it leads to and its dependents.
PyObject* describe_edges(PyObject* object);

}  // namespace ktjit::runtime
