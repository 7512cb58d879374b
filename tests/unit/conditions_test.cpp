// Branches and guards compare for themselves.
#include "ir_text.h"
#include "jit/passes/passes.h"

namespace ktjit::test {
namespace {

using passes::fuse_conditions;

TEST_CASE("conditions: a branch takes over the comparison") {
  check_pass(fuse_conditions, R"(
    b0:
      v0:i = Param
      v1:i = Compare v0 #5 cond=lt
      Branch v1 #0 cond=ne -> b1 b2
    b1:
      Return #1
    b2:
      Return #2)",
             R"(
    b0:
      v0:i = Param
      v1:i = Compare v0 #5 cond=lt
      Branch v0 #5 cond=lt -> b1 b2
    b1:
      Return #1
    b2:
      Return #2)");
}

TEST_CASE("conditions: a test for falsehood swaps the arms, which is right for a NaN too") {
  check_pass(fuse_conditions, R"(
    b0:
      v0:f = Param
      v1:i = Compare v0 #f0 cond=lt
      Branch v1 #0 -> b1 b2
    b1:
      Return #1
    b2:
      Return #2)",
             R"(
    b0:
      v0:f = Param
      v1:i = Compare v0 #f0 cond=lt
      Branch v0 #f0 cond=lt -> b2 b1
    b1:
      Return #1
    b2:
      Return #2)");
}

TEST_CASE("conditions: a guard's negations cancel") {
  check_pass(fuse_conditions, R"(
    b0:
      v0:i = Param
      v1:i = Compare v0 #5 cond=lt flag=negated
      Guard v1 #0 { run | }
      Guard v1 #0 cond=ne { run | }
      Guard v1 #0 cond=ne flag=negated { run | }
      Return v0)",
             R"(
    b0:
      v0:i = Param
      v1:i = Compare v0 #5 cond=lt flag=negated
      Guard v0 #5 cond=lt { run | }
      Guard v0 #5 cond=lt flag=negated { run | }
      Guard v0 #5 cond=lt { run | }
      Return v0)");
}

TEST_CASE("conditions: only a test against zero counts") {
  check_unchanged(fuse_conditions, R"(
    b0:
      v0:i = Param
      v1:i = Compare v0 #5 cond=lt
      Guard v1 #1 { run | }
      Guard v1 #0 cond=gt { run | }
      Return v0)");
}

}  // namespace
}  // namespace ktjit::test
