// Where in the program a thread is, without making a frame object.
#pragma once

#include <cstdint>
#include <span>

#include "cpython/python.h"

namespace ktjit::cpython {

struct Whereabouts {
  PyCodeObject* code = nullptr;  // null outside Python code
  int offset = 0;                // in code units

  bool operator==(const Whereabouts&) const = default;
};

// Of the thread that holds the GIL.
Whereabouts whereabouts();

// Of a thread that a signal has interrupted, perhaps in the middle of pushing a frame. It never
// faults, but the code may be one that has died. A subinterpreter's code is left out, since the
// main interpreter's watchers do not hear of its death.
Whereabouts interrupted_whereabouts();

bool is_at_call(Whereabouts where);

// The machine code of the loop that interprets bytecode.
std::span<const uint8_t> interpreter_loop();

}  // namespace ktjit::cpython
