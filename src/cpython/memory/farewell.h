// Makes the collections at exit quicker.
#pragma once

namespace ktjit::cpython {

// Call it while the `atexit` functions run.
void order_heap_for_exit();

}  // namespace ktjit::cpython
