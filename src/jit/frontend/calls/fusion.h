// Generators that are fused into their consumers.
#pragma once

#include "cpython/memory/memory.h"
#include "jit/frontend/lowering.h"
#include "jit/limits.h"

namespace ktjit::frontend {

bool can_fuse(const Unit& unit);

// Runs the virtual generator on top of the stack through the consumer, and gives the result. The
// stack is left as it is. Gives null, having emitted nothing, if the two cannot be fused.
Value* fuse(Builder& b, Value* generator, Consumer consumer);
bool fuse_into_loop(Builder& b);

// For the instructions of the generator itself.
void yield_to_consumer(Builder& b);
void return_to_consumer(Builder& b);

}  // namespace ktjit::frontend
