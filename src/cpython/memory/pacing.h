// When the cycle collector runs.
#pragma once

#include "cpython/python.h"

namespace ktjit::cpython {

// Calls off a scheduled cycle collection, if recent ones have found next to nothing.
void pace_collections(PyThreadState* thread);
// The most memory that the process has had resident.
size_t peak_bytes();

}  // namespace ktjit::cpython
