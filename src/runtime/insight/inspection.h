// What the engine knows, as plain Python data for `ktjit.stats`, `versions`, `tree` and reports.
#pragma once

#include <functional>

#include "cpython/python.h"

namespace ktjit::runtime {

PyObject* describe_statistics(bool running);
PyObject* describe_versions(PyCodeObject* code);
// A list of edges: each a dict of its label, its state, what it leads to and its dependents.
PyObject* describe_edges(PyObject* object);

// What names a function after its code has died: its file, qualified name and first line.
PyObject* describe_place(PyCodeObject* code);
// The source of the instruction at this code unit: line, column, end line and end column.
PyObject* describe_span(PyCodeObject* code, int offset);
// A dict of its place, its state, its versions, its recorded sites and its callees' places.
PyObject* describe_code(PyCodeObject* code);
// Such a dict for each of its callees, and for each code that has it as a callee.
PyObject* describe_neighbours(PyCodeObject* code);

// A callee is code that a version inlines or calls directly.
void for_each_callee(PyCodeObject* code, const std::function<void(PyCodeObject*)>& visit);

}  // namespace ktjit::runtime
