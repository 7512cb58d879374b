// When to record, when to compile, and what to learn from an exit.
#pragma once

#include "runtime/engine.h"

namespace ktjit::runtime {

// Counts an event in code that may still be cold. Gives its record once it has one.
Code* warm_up(cpython::Frame* frame, bool is_entered);

// Counts an arrival at the gate, records and compiles as it gets hot, and gives its version.
Version* arrive(Code& code, int index, cpython::Frame* frame);

// `frame` is the innermost of the exit, and complete.
void learn_from_exit(Version& version, jit::Exit& exit, cpython::Frame* frame, bool raised);

// For `KTJIT_DEBUG=invalidate`.
void invalidate_at_random(Version& version);

// Whether entering it from the interpreter would cost more than it saves.
bool is_too_small_to_enter(const Code& code);

}  // namespace ktjit::runtime
