// The control flow of a code object: its basic blocks, nested into loops and put in order.
#pragma once

#include <optional>

#include "cpython/code/bytecode.h"

namespace ktjit::jit {

struct Flow {
  struct Block {
    int first = 0;  // instructions
    int end = 0;
    int loop = 0;             // the innermost around it
    bool in_handler = false;  // only an exception leads here
  };
  // Loop 0 is the whole code.
  struct Loop {
    int header = 0;
    int parent = -1;
    bool innermost = true;
    // Its own blocks and, as ~index, its inner loops. Only back edges point backwards.
    Vector<int> members{lasting_memory()};
    Vector<uint8_t> assigns{lasting_memory()};  // by local
  };

  Vector<Block> blocks{lasting_memory()};
  Vector<Loop> loops{lasting_memory()};    // outer before inner
  Vector<int> block_of{lasting_memory()};  // by instruction
};

// Gives nothing if a loop has a second way in, which no Python source produces.
std::optional<Flow> analyze_flow(const cpython::Bytecode& bytecode);

}  // namespace ktjit::jit
