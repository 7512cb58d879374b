// Values, loads and guards are reused for as long as nothing can have changed them.
#include "ir_text.h"
#include "jit/passes/passes.h"

namespace ktjit::test {
namespace {

using passes::reuse_values;

TEST_CASE("reuse: equal values and guards") {
  check_pass(reuse_values, R"(
    b0:
      v0:o = Param
      GuardType v0 imm=8 { run | }
      v1:i = Load v0 heap=4
      GuardType v0 imm=8 { run | }
      v2:i = Load v0 heap=4
      v3:i = Mul v1 v1
      v4:i = Mul v2 v1
      v5:i = Sub v3 v4
      Return v5)",
             R"(
    b0:
      v0:o = Param
      GuardType v0 imm=8 { run | }
      v1:i = Load v0 heap=4
      v2:i = Mul v1 v1
      v3:i = Sub v2 v2
      Return v3)");
}

TEST_CASE("reuse: every attribute tells instructions apart") {
  check_unchanged(reuse_values, R"(
    b0:
      v0:i = Param
      v1:i = Load v0
      v2:i = Load v0 offset=8
      v3:o = Load v0
      v4:i = Load v0 width=u8 range=0,255
      Guard v0 v1 { run | }
      Guard v0 v1 cond=lt { run | }
      Guard v0 v1 flag=negated { run | }
      Return v0)");
}

TEST_CASE("reuse: a write spoils only its own regions") {
  check_pass(reuse_values, R"(
    b0:
      v0:i = Param
      v1:i = Load v0 heap=4
      v2:i = Load v0 offset=8 heap=8
      Call helper=write
      v3:i = Load v0 heap=4
      v4:i = Load v0 offset=8 heap=8
      Exit { run | int v3 int v4 })",
             R"(
    b0:
      v0:i = Param
      v1:i = Load v0 heap=4
      v2:i = Load v0 offset=8 heap=8
      Call helper=write
      v3:i = Load v0 heap=4
      Exit { run | int v3 int v2 })");
}

TEST_CASE("reuse: an escape spoils all but what never changes") {
  check_pass(reuse_values, R"(
    b0:
      v0:i = Param
      v1:i = Load v0
      v2:i = Call v0 helper=pure
      Escape { run | }
      v3:i = Load v0
      v4:i = Call v0 helper=pure
      Exit { run | int v3 int v4 })",
             R"(
    b0:
      v0:i = Param
      v1:i = Load v0
      v2:i = Call v0 helper=pure
      Escape { run | }
      v3:i = Call v0 helper=pure
      Exit { run | int v1 int v3 })");
}

TEST_CASE("reuse: a stored number is loaded without its box") {
  check_pass(reuse_values, R"(
    b0:
      v0:o = Param
      v1:f = Param
      v2:o = Load v0 heap=4
      v3:o = StoreNumber v1 v2 v0 heap=4
      v4:o = Load v0 heap=4
      v5:f = UnboxFloat v4
      Return v5)",
             R"(
    b0:
      v0:o = Param
      v1:f = Param
      v2:o = Load v0 heap=4
      v3:o = StoreNumber v1 v2 v0 heap=4
      Return v1)");
}

TEST_CASE("reuse: a store is not forwarded past one that may alias it") {
  check_unchanged(reuse_values, R"(
    b0:
      v0:i = Param
      v1:i = Param imm=1
      Store #1 v0 heap=4
      Store #2 v1 heap=4
      v2:i = Load v0 heap=4
      Return v2)");
}

TEST_CASE("reuse: a store that truncates is not forwarded") {
  check_unchanged(reuse_values, R"(
    b0:
      v0:i = Param
      Store v0 v0 width=u8 heap=4
      v1:i = Load v0 width=u8 heap=4 range=0,255
      Return v1)");
}

TEST_CASE("reuse: one arm gives nothing to the other, and its write reaches the join") {
  check_unchanged(reuse_values, R"(
    b0:
      v0:i = Param
      v1:i = Load v0 heap=4
      Branch v0 #0 -> b1 b2
    b1:
      v2:i = Mul v0 v0
      Jump -> b3
    b2:
      v3:i = Mul v0 v0
      Call helper=write
      Jump -> b3
    b3: <- b1 b2
      v4:i = Load v0 heap=4
      Return v4)");
}

TEST_CASE("reuse: a loop reuses only what it does not write") {
  check_pass(reuse_values, R"(
    b0:
      v0:i = Param
      v1:i = Load v0 heap=4
      v2:i = Load v0 heap=8
      Jump -> b1
    b1: <- b0 b1
      v3:i = Load v0 heap=4
      v4:i = Load v0 heap=8
      Store v4 v3 heap=4
      Jump -> b1)",
             R"(
    b0:
      v0:i = Param
      v1:i = Load v0 heap=4
      v2:i = Load v0 heap=8
      Jump -> b1
    b1: <- b0 b1
      v3:i = Load v0 heap=4
      Store v2 v3 heap=4
      Jump -> b1)");
}

TEST_CASE("reuse: ranges and classes remove checks") {
  check_pass(reuse_values, R"(
    b0:
      v0:i = Param range=0,9
      v1:o = Param type=8
      GuardType v1 imm=8 { run | }
      Guard v0 #10 cond=below { run | }
      v2:i = AddChecked v0 #1 { run | }
      Return v2)",
             R"(
    b0:
      v0:i = Param range=0,9
      v1:o = Param type=8
      v2:i = Add v0 #1 range=1,10
      Return v2)");
}

TEST_CASE("reuse: a wide int does not stand in for one that was checked to be narrow") {
  check_unchanged(reuse_values, R"(
    b0:
      v0:o = Param
      v1:i = UnboxInt v0 { run | }
      v2:i = UnboxInt v0 imm=1 range=-1073741824,1073741824 { run | }
      Return v2)");
}

TEST_CASE("reuse: nor does the content of a box") {
  check_unchanged(reuse_values, R"(
    b0:
      v0:i = Param
      v1:o = Box v0
      v2:i = UnboxInt v1 imm=1 range=-1073741824,1073741824 { run | }
      Return v2)");
}

}  // namespace
}  // namespace ktjit::test
