// Turns a finished graph into machine code.
#pragma once

#include <optional>
#include <span>

#include "jit/exits.h"
#include "jit/ir/graph.h"
#include "jit/ir/kernel.h"
#include "jit/x64/code_space.h"
#include "jit/x64/stubs.h"

namespace ktjit::x64 {

struct Target {
  CodeSpace& space;
  const Stubs& stubs;
  jit::Cell* cell;
  bool escapes;  // the version must count its activations
  bool spill_everything;
  bool force_exits;
};

struct MachineCode {
  std::span<uint8_t> pages;
  const uint8_t* start;
  size_t size;
};

ir::Vectors widest_vectors(bool allows_avx512);

// Gives nothing if the code space is full or cannot be made executable.
std::optional<MachineCode> emit(ir::Graph& graph, const Target& target, jit::ExitTable& exits);

}  // namespace ktjit::x64
