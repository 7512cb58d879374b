// The graph as text, so that a pass can be tested alone and a dump can be read.
//
//   b1:
//     v3:i = Phi #0 v4
//     v4:i = AddChecked v3 #1 reason=case { run next=7 frame=0,7,1,0 | #o16 local int v3 }
//     Branch v4 v2 cond=lt -> b2 b3
//
// Constants are #1 (int), #f1.5 (float) and #o16 (an immortal object's address).
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "jit/ir/graph.h"

namespace ktjit::ir {

// Values are numbered in order of appearance, so the text does not depend on what was deleted.
std::string print(const Graph& graph);

// Reads what `print` writes into an empty graph. Throws std::invalid_argument on other text.
void parse(std::string_view text, Graph& graph, std::span<const Helper> helpers = {});

// Says what is wrong with the graph, or returns an empty string.
std::string verify(Graph& graph);

}  // namespace ktjit::ir
