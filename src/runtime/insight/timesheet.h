// Books the sampler's ticks to functions and lines. It keeps no code alive: what a report needs of
// a code object is written down when the object dies.
#pragma once

#include "cpython/python.h"

namespace ktjit::runtime::timesheet {

// Must come before the engine starts. Watchers hear of a death in the order in which they were
// added, and the engine's forgets all that the sheet wants to write down.
void watch_code();

// Starts sampling, with an empty sheet. False if `watch_code` has got no watcher.
bool open();
void close();

// None if it is not open, or else a pair of dicts. The first has the seconds for each (place, span,
// activity), where an unknown place or span is None. The second has each place's `describe_code`.
PyObject* read();

}  // namespace ktjit::runtime::timesheet
