// Short paths into classes that the standard library defines in C.
#pragma once

#include <cstdint>

#include "cpython/python.h"

namespace ktjit::cpython {

// Whether the class derives from `_random.Random`, with the state that is expected.
bool is_twister(PyTypeObject* type);
int64_t random_word(PyObject* twister);
double random_fraction(PyObject* twister);

// Whether this is the class of what `functools.lru_cache` makes.
bool is_memoizer(PyTypeObject* type);
// Does what a call does if it hits the cache, and gives the result, borrowed. Otherwise it gives
// null and has done nothing. The arguments with a bit in `raw` are ints without a box.
PyObject* recall(PyObject* memoizer, uint64_t raw, PyObject** args, intptr_t count);

// What a `defaultdict` would store for a missing key, if its factory is int, float, list, set or
// dict. Otherwise null.
PyObject* default_value(PyObject* dict);

}  // namespace ktjit::cpython
