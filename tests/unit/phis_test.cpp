// Needless phis and Narrows are removed.
#include "ir_text.h"
#include "jit/passes/passes.h"

namespace ktjit::test {
namespace {

using passes::simplify_phis;

TEST_CASE("phis: what a loop never changes needs none, however deeply nested") {
  check_pass(simplify_phis, R"(
    b0:
      v0:i = Param
      Jump -> b1
    b1: <- b0 b4
      v1:i = Phi v0 v2
      Jump -> b2
    b2: <- b1 b3
      v2:i = Phi v1 v2
      Branch v2 #0 -> b3 b4
    b3:
      Jump -> b2
    b4:
      Jump -> b1)",
             R"(
    b0:
      v0:i = Param
      Jump -> b1
    b1: <- b0 b4
      Jump -> b2
    b2: <- b1 b3
      Branch v0 #0 -> b3 b4
    b3:
      Jump -> b2
    b4:
      Jump -> b1)");
}

TEST_CASE("phis: a counter keeps its own") {
  check_unchanged(simplify_phis, R"(
    b0:
      Jump -> b1
    b1: <- b0 b1
      v0:i = Phi #0 v1
      v1:i = Add v0 #1
      Jump -> b1)");
}

TEST_CASE("phis: a Narrow is its operand, in phis and states too") {
  check_pass(simplify_phis, R"(
    b0:
      v0:i = Param
      Branch v0 #0 -> b1 b2
    b1:
      v1:i = Narrow v0 range=0,0
      Jump -> b3
    b2:
      Jump -> b3
    b3: <- b1 b2
      v2:i = Phi v1 v0
      Exit { run | int v2 })",
             R"(
    b0:
      v0:i = Param
      Branch v0 #0 -> b1 b2
    b1:
      Jump -> b3
    b2:
      Jump -> b3
    b3: <- b1 b2
      Exit { run | int v0 })");
}

}  // namespace
}  // namespace ktjit::test
