// Tells what a kernel may do with a value that one iteration hands to the next.
#pragma once

#include <optional>

#include "jit/ir/kernel.h"

namespace ktjit::passes::streams {

struct Reduction {
  ir::Kernel::Carried::Kind kind;
  // Of a sum or a set of bits, those that are kept.
  int64_t mask = -1;

  bool is_extreme() const { return kind >= ir::Kernel::Carried::Kind::Least; }
};

// For an int whose `next` value depends on its `phi`. Each lane can have its own, because their
// order makes no difference. That is never so with floats.
std::optional<Reduction> reduction_of(const ir::Instr* phi, const ir::Instr* next);

// The one constant that `next` may put in the place of `phi`, if it does nothing else. Whether it
// does so depends on no carried value, unless it does so just where the Select `extreme` takes a
// new value.
std::optional<int64_t> replacement_of(const ir::Instr* phi, const ir::Instr* next,
                                      const ir::Instr* extreme);

}  // namespace ktjit::passes::streams
