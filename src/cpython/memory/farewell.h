// Spares a program the work of taking its heap apart at exit, where nothing could tell.
#pragma once

namespace ktjit::cpython {

// Call it when the last `atexit` function has run. False if the heap is to die as usual.
bool abandon_heap();

}  // namespace ktjit::cpython
