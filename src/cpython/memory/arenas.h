// The memory that CPython's small-block allocator and frame stacks get from the system.
#pragma once

namespace ktjit::cpython {

// Gives a growing heap its arenas with their pages in place, and keeps a few that CPython frees.
void supply_arenas();

}  // namespace ktjit::cpython
