// Adds what a running frame is about to do to its unit's profile.
#pragma once

#include "jit/environment.h"

namespace ktjit::jit {

// `frame` stands before the instruction at `index`, with its stack in place. True if that was news.
bool observe(Environment& environment, Unit& unit, int index, cpython::Frame* frame);

// Notes the namespaces that the frame runs in. True if the unit can no longer assume its own.
bool observe_namespaces(ktree::Tree& tree, Unit& unit, cpython::Frame* frame);

}  // namespace ktjit::jit
