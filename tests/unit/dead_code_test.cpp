// What nothing needs is removed.
#include "ir_text.h"
#include "jit/passes/passes.h"

namespace ktjit::test {
namespace {

using passes::remove_dead_code;

TEST_CASE("dead code: a chain of unused values goes") {
  check_pass(remove_dead_code, R"(
    b0:
      v0:o = Param
      v1:i = Load v0
      v2:i = Add v1 #1
      v3:o = Box v2
      v4:o = Call helper=make
      Return v0)",
             R"(
    b0:
      v0:o = Param
      Return v0)");
}

TEST_CASE("dead code: a counter does not keep itself alive") {
  check_pass(remove_dead_code, R"(
    b0:
      Jump -> b1
    b1: <- b0 b1
      v0:i = Phi #0 v1
      v1:i = Add v0 #1
      Jump -> b1)",
             R"(
    b0:
      Jump -> b1
    b1: <- b0 b1
      Jump -> b1)");
}

TEST_CASE("dead code: effects, checks and what their states need stay") {
  check_unchanged(remove_dead_code, R"(
    b0:
      v0:i = Param
      v1:i = Mul v0 v0
      v2:i = AddChecked v0 #1 { run | int v1 }
      v3:i = Sub v0 #1
      Store v3 v0 heap=4
      Call helper=write
      Return #0)");
}

}  // namespace
}  // namespace ktjit::test
