// From a unit's profile and the knowledge tree to a graph.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "cpython/objects/shapes.h"
#include "jit/environment.h"
#include "jit/ir/graph.h"
#include "jit/limits.h"

namespace ktjit::frontend {

struct Request {
  enum class Kind : uint8_t {
    Call,     // takes any arguments, as objects
    Quiet,    // takes the arguments of `signature`, and may not escape
    InFrame,  // goes on with a frame that exists, at `index`
  };
  jit::Unit& unit;
  Kind kind;
  int index = 0;
  jit::Signature signature;
  // All of a unit's versions count the same loops, so only one that is alone may add to them.
  bool picks_timed_loops = false;
  unsigned room = jit::kMaxValuesForCopying;
  bool inline_calls = true;
  bool peel_loops = true;
};

// What a graph relies on, and what its code must keep.
struct Assumptions {
  std::vector<ktree::Edge*> edges;
  std::vector<std::shared_ptr<jit::Unit>> units;  // its own first
  std::deque<cpython::Shape> shapes;
  ir::Rep result = ir::Rep::Object;
  bool escapes = false;
  int instructions = 0;  // of bytecode, counting a callee once for each place it is inlined
};

// Gives null if the code is past a limit, or if a quiet version was asked for and it escapes.
ir::Graph* build(Arena& arena, jit::Environment& environment, const Request& request,
                 Assumptions& assumptions);

}  // namespace ktjit::frontend
