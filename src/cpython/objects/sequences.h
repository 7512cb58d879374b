// Operations on lists, tuples and iterators that run no foreign code. Operands are
// borrowed. One that gives null or a negative status has declined, and has changed nothing.
#pragma once

#include <cstdint>
#include <limits>

#include "cpython/code/bytecode.h"

namespace ktjit::cpython {

inline PyObject* or_decline(PyObject* result) {
  if (!result) PyErr_Clear();
  return result;
}

// Runs the generic form, for operands with which it neither runs foreign code nor fails halfway.
PyObject* run_quietly(const Instruction& instruction, PyObject** words);

constexpr int64_t kOpenBound = std::numeric_limits<int64_t>::min();

// Of an exact list, tuple, str or buffer. A bound that was left out is kOpenBound.
PyObject* slice_of(PyObject* sequence, int64_t start, int64_t stop, int64_t step);
// Between exact lists. Gives 1 if some releases are deferred.
intptr_t assign_slice(PyObject* list, int64_t start, int64_t stop, PyObject* source);

PyObject* add_lists(PyObject* left, PyObject* right);
bool grow_list(PyObject* list);
intptr_t list_insert(PyObject* list, int64_t index, PyObject* item);
PyObject* list_remove_at(PyObject* list, int64_t index);
// Of an exact list or tuple: the first index of `item`, or the length if it is not there.
intptr_t index_of(PyObject* sequence, PyObject* item);

// Negative, zero or positive, or kIncomparable. For numbers, strings and tuples of those.
constexpr intptr_t kIncomparable = 2;
intptr_t plain_order(PyObject* a, PyObject* b);
// Of an exact list or tuple. As `min` for -1 and `max` for 1, but borrowed.
PyObject* extreme_of(PyObject* sequence, int64_t direction);
PyObject* extreme_among(int64_t direction, PyObject** items, intptr_t count);  // a new reference
PyObject* sum_of(PyObject* sequence);
// As a call of `type`, which is list or tuple.
PyObject* copy_of(PyObject* sequence, PyTypeObject* type);
// As `bisect_right` or `bisect_left`.
intptr_t place_in(PyObject* sequence, PyObject* item, bool after_equals);
// As heapq's functions of these names, for items that `plain_order` can compare.
intptr_t heap_push(PyObject* heap, PyObject* item);
PyObject* heap_pop(PyObject* heap);
PyObject* heap_replace(PyObject* heap, PyObject* item);
// The item at this end, 0 or -1, of a deque that is full. Otherwise None.
PyObject* overflow_of(PyObject* deque, int64_t end);

// The next item of an iterator for which `steps_quietly` holds, or absent() at the end.
PyObject* step_quietly(PyObject* iterator);
bool steps_quietly(PyTypeObject* type);

}  // namespace ktjit::cpython
