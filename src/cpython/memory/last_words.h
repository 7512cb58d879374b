// Finds out, in one walk over the heap, whether anything could tell if it were never freed.
#pragma once

#include <optional>
#include <vector>

#include "cpython/python.h"

namespace ktjit::cpython {

// What the modules hold, but for the standard streams. Nothing if any object or module might do
// more than give back memory as it dies, since all the others have a say in when that is.
std::optional<std::vector<Ref>> roots_of_silent_heap();

}  // namespace ktjit::cpython
