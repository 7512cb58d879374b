// IR as text, for tests that put an input beside what a pass makes of it.
#pragma once

#include <doctest/doctest.h>

#include <sstream>
#include <string>
#include <string_view>

#include "jit/ir/text.h"

namespace ktjit::test {

inline const ir::Helper kHelpers[] = {
    {.name = "pure", .result = ir::Rep::Int, .traits = ir::kValue, .heap = 4},
    {.name = "write", .traits = ir::kWrites, .heap = 4},
    {.name = "free", .traits = ir::kFrees},
    {.name = "make", .result = ir::Rep::Object, .traits = ir::kOwned | ir::kRemovable},
    {.name = "take", .takes = 1},
    {.name = "ask", .result = ir::Rep::Int, .traits = ir::kAsksOfHeld},
    {.name = "escape", .result = ir::Rep::Object, .traits = ir::kEscapes | ir::kOwned},
};

// Without indentation and empty lines.
inline std::string trimmed(std::string_view text) {
  std::string result = "\n";
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines >> std::ws, line);) result += line + '\n';
  return result;
}

struct Parsed {
  explicit Parsed(std::string_view text) { ir::parse(text, graph, kHelpers); }

  Arena arena;
  ir::Graph graph{arena};
};

// The graph must be valid before the pass and after it.
template <class Pass>
void check_pass(Pass pass, std::string_view input, std::string_view expected) {
  Parsed parsed(input);
  REQUIRE(ir::verify(parsed.graph) == "");
  pass(parsed.graph);
  CHECK(trimmed(ir::print(parsed.graph)) == trimmed(expected));
  CHECK(ir::verify(parsed.graph) == "");
}

template <class Pass>
void check_unchanged(Pass pass, std::string_view input) {
  check_pass(pass, input, input);
}

}  // namespace ktjit::test
