// A test that has passed spares the checks that follow from it.
#include "ir_text.h"
#include "jit/passes/passes.h"

namespace ktjit::test {
namespace {

using passes::remove_bounds_checks;

TEST_CASE("bounds: only the arm where the index is less needs no checks") {
  check_pass(remove_bounds_checks, R"(
    b0:
      v0:i = Param range=0,9
      v1:i = Param imm=1
      Branch v0 v1 cond=lt -> b1 b2
    b1:
      Guard v0 v1 cond=below { run | }
      v2:i = AddChecked v0 #1 { run | }
      Return v2
    b2:
      Guard v0 v1 cond=below { run | }
      Return v0)",
             R"(
    b0:
      v0:i = Param range=0,9
      v1:i = Param imm=1
      Branch v0 v1 cond=lt -> b1 b2
    b1:
      v2:i = Add v0 #1
      Return v2
    b2:
      Guard v0 v1 cond=below { run | }
      Return v0)");
}

TEST_CASE("bounds: an index that may be negative, or another length, keeps its check") {
  constexpr auto kText = R"(
    b0:
      v0:i = Param
      v1:i = Param imm=1
      v2:i = Param imm=2 range=0,9
      Branch v0 v1 cond=lt -> b1 b4
    b1:
      Guard v0 v1 cond=below { run | }
      Branch v2 v1 cond=lt -> b2 b3
    b2:
      Guard v2 v0 cond=below { run | }
      Return v0
    b3:
      Return v1
    b4:
      Return v2)";
  check_pass(remove_bounds_checks, kText, kText);
}

}  // namespace
}  // namespace ktjit::test
