// The printer, the parser and the verifier.
#include <stdexcept>
#include <utility>

#include "ir_text.h"

namespace ktjit::test {
namespace {

void no_pass(ir::Graph& /*graph*/) {}

TEST_CASE("text: all that an instruction can have survives a round trip") {
  check_unchanged(no_pass, R"(
    b0:
      v0:o = Param type=4096 flag=stable flag=other
      v1:i = Load v0 #-9223372036854775808 width=i16 offset=-8 heap=-1 range=-5,5
      v2:f = FAdd #f-0 #f5e-324
      v3:f = FMul #finf #f0.1
      v4:i = Call thread v1 helper=pure
      GuardType v0 imm=16 reason=stale { raise pushed=1 synced=1 frame=64,3,2,0 | v0 kept } held v0
      Jump -> b1
    b1: <- b0 b2
      v5:i = Phi #0 v6
      v6:i = AddChecked v5 #1 { run next=7 frame=0,7,1,1,1,2 | #o16 local int=1 v5 v0 alias=1 }
      Branch v6 v1 cond=below -> b2 b3
    b2:
      Jump -> b1
    b3:
      Exit { return doomed=1 | virtual=3 #64 float v2 bool v4 cached v1 })");
}

TEST_CASE("text: every operation has a name of its own") {
  for (const ir::OpInfo& row : ir::kOps) {
    Parsed parsed("b0:\n" + std::string(row.name));
    const ir::Block* block = parsed.graph.blocks[0];
    CHECK(&ir::info((block->phis.empty() ? block->instrs : block->phis)[0]->op) == &row);
  }
}

TEST_CASE("text: values and blocks are numbered in order of appearance") {
  check_pass(no_pass, "b7:\n v9:i = Param\n Jump -> b3\n b3:\n Return v9",
             "b0:\n v0:i = Param\n Jump -> b1\n b1:\n Return v0");
}

TEST_CASE("text: the parser rejects what the printer cannot write") {
  CHECK_THROWS_AS(Parsed("Return #0"), std::invalid_argument);
  for (std::string line :
       {"Leap", "Return v1", "Return #x", "Return #0 more", "Return #0 size=1", "v0:q = Param",
        "v0:i Param", "v0:i = Param\n v0:i = Param", "Call helper=unknown", "Jump -> next",
        "Guard #0 #0 cond=near", "Exit { walk | }", "Exit { run", "Exit { run | int }",
        "Exit { run | #o16"}) {
    CAPTURE(line);
    CHECK_THROWS_AS(Parsed("b0:\n" + line), std::invalid_argument);
  }
}

TEST_CASE("verifier: each fault is named") {
  const std::string arms = "Branch #0 #1 -> b1 b2\n b1:\n v0:i = Param\n Jump -> b3\n b2:\n";
  const std::string undominated = " has a use that its definition does not dominate";
  const std::pair<std::string, std::string> faults[] = {
      {"v0:i = Param", "b0: the block has no terminator"},
      {"Jump", "b0: the block has the wrong number of successors"},
      {"Return #0\n b1:\n Return #0", "b1: the block has no way in"},
      {"Return #0\n b1:\n Jump -> b1", "b1: the block has no forward edge"},
      {"Jump -> b1\n b1: <- b1\n Return #0", "b0: the block has a one-sided edge"},
      {"Branch #0 #1 -> b1 b2\n b1:\n Jump -> b2\n b2:\n Return #0",
       "b0: the block has a critical edge"},
      {"Jump -> b1\n b1:\n v0:i = Phi #0 #1\n Return v0",
       "b1: the block has a phi that misses an edge"},
      {"Jump -> b1\n b1:\n v0:i = Phi #f0\n Return v0", "b1: Phi has an unfit operand"},
      {"v0:i = Add #1\n Return v0", "b0: Add has too few operands"},
      {"v0:i = Add #1 #2 #3\n Return v0", "b0: Add has an unfit operand"},
      {"v0:i = Add #1 #f2\n Return v0", "b0: Add has an unfit operand"},
      {"v0:f = Add #1 #2\n Return v0", "b0: Add has an unfit result"},
      {"v0:f = Call helper=pure\n Return v0", "b0: Call has an unfit helper"},
      {"Exit", "b0: Exit has a missing or needless state"},
      {"Return #0 { run | }", "b0: Return has a missing or needless state"},
      {"Return #0\n Return #1", "b0: Return has code after it"},
      {"v0:i = Add v0 #1\n Return v0", "b0: Add" + undominated},
      {arms + "Exit { run | int v0 }\n b3:\n Return #0", "b2: Exit" + undominated},
      {arms + "Jump -> b3\n b3:\n Return v0", "b3: Return" + undominated},
      {arms + "Jump -> b3\n b3:\n v1:i = Phi v0 v0\n Return v1", "b3: Phi" + undominated},
  };
  for (const auto& [text, fault] : faults) {
    Parsed parsed("b0:\n" + text);
    CHECK(ir::verify(parsed.graph) == fault);
  }
}

}  // namespace
}  // namespace ktjit::test
