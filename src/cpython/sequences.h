// Operations on lists, tuples, strings and iterators that run no foreign code. Operands are
// borrowed. One that gives null or a negative status has declined, and has changed nothing.
#pragma once

#include <cstdint>
#include <limits>

#include "cpython/bytecode.h"

namespace ktjit::cpython {

// Runs the generic form, for operands with which it neither runs foreign code nor fails halfway.
PyObject* run_quietly(const Instruction& instruction, PyObject** words);

constexpr int64_t kOpenBound = std::numeric_limits<int64_t>::min();

// Of an exact list, tuple, str or bytes. A bound that was left out is kOpenBound.
PyObject* slice_of(PyObject* sequence, int64_t start, int64_t stop, int64_t step);
// Between exact lists. Gives 1 if some releases are deferred.
intptr_t assign_slice(PyObject* list, int64_t start, int64_t stop, PyObject* source);

bool grow_list(PyObject* list);
intptr_t list_insert(PyObject* list, int64_t index, PyObject* item);
PyObject* list_remove_at(PyObject* list, int64_t index);
// Of an exact list or tuple: the first index of `item`, or the length if it is not there.
intptr_t index_of(PyObject* sequence, PyObject* item);

bool holds_only_strings(PyObject* sequence);

PyObject* character_at(PyObject* string, int64_t index);
intptr_t ordinal_of(PyObject* string);
PyObject* decimal_text(int64_t value);
// Takes over `left`, and extends it in place if it has no other owner. May fail with MemoryError.
PyObject* append_string(PyObject* left, PyObject* right);

// Negative, zero or positive, or kIncomparable. For numbers, strings and tuples of those.
constexpr intptr_t kIncomparable = 2;
intptr_t plain_order(PyObject* a, PyObject* b);
// As heapq's functions of these names, for items that `plain_order` can compare.
intptr_t heap_push(PyObject* heap, PyObject* item);
PyObject* heap_pop(PyObject* heap);

// The next item of an iterator for which `steps_quietly` holds, or absent() at the end.
PyObject* step_quietly(PyObject* iterator);
bool steps_quietly(PyTypeObject* type);

}  // namespace ktjit::cpython
