// Two costs of a growing heap that compiled code would otherwise spend much of its time on.
#pragma once

#include "cpython/python.h"

namespace ktjit::cpython {

// Calls off a scheduled cycle collection, if recent ones have found next to nothing.
void pace_collections(PyThreadState* thread);

// Gives the small-block allocator its arenas with their pages in place, and keeps a few that it
// frees.
void supply_arenas();

}  // namespace ktjit::cpython
