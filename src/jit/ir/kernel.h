// What a Stream does to one vector of consecutive iterations.
#pragma once

#include <span>

#include "jit/ir/graph.h"

namespace ktjit::ir {

// The widest vectors that the processor has, by their size in bytes.
enum class Vectors : uint8_t { None = 0, Avx2 = 32, Avx512 = 64 };

// Its steps are instructions that stand in no block, and mean in each lane what they mean in the
// graph, but for these:
//
//   Param      the Stream's operand imm, in every lane
//   Phi        a carried value; with imm, the number of the lane's iteration instead
//   Load       element `offset` from the address in the Stream's operand imm
//   Store      likewise, in the lanes where its second operand, if it has one, is set
//   Compare    all bits set, or none. Ints have only Eq and Gt.
//   Guard      stops before this vector has any effect, if any lane of its operand is set
//   Narrow     its operand; stops unless that fits in imm bits and a sign
//   Mul        in 64-bit lanes, of operands that both fit in 32 bits in the same way
//   Truncate   of what is known to fit in 32 bits
struct Kernel {
  // A value that each vector hands to the next. The Stream's output of the same number is what
  // becomes of its lanes in the end.
  struct Carried {
    enum class Kind : uint8_t { Last, Sum, Or, Xor, Least, Greatest };
    Kind kind;
    Instr* phi;
    Instr* first;  // a Param or a constant
    Instr* next;
  };

  Vectors vectors;
  int lane_size;  // bytes
  // Operands come before their users, and stores come last.
  std::span<Instr*> steps;
  std::span<Carried> carried;

  int lanes() const { return static_cast<int>(vectors) / lane_size; }
};

}  // namespace ktjit::ir
