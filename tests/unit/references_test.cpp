// Objects are borrowed by default, and held only across what could free them.
#include "ir_text.h"
#include "jit/passes/passes.h"

namespace ktjit::test {
namespace {

void count(ir::Graph& graph) { passes::count_references(graph, {}); }
void count_with_survivors(ir::Graph& graph) {
  passes::count_references(graph, {.overwritten_locals_survive = true});
}

TEST_CASE("references: an argument is let go after its last use") {
  check_pass(count, R"(
    b0:
      v0:o = Param
      v1:i = Load v0
      Return v1)",
             R"(
    b0:
      v0:o = Param
      v1:i = Load v0
      DecRef v0
      Return v1)");
}

TEST_CASE("references: a question is asked of what is held, or not at all") {
  check_pass(count, R"(
    b0:
      v0:o = Param
      v1:o = Load v0 heap=4
      v2:i = Call v1 helper=ask
      v3:i = Call v0 v1 v0 helper=ask
      v4:i = Add v2 v3
      Return v4)",
             R"(
    b0:
      v0:o = Param
      v1:o = Load v0 heap=4
      v2:i = Call v0 helper=ask
      DecRef v0
      v3:i = Add #1 v2
      Return v3)");
}

TEST_CASE("references: a loaded object is borrowed until it is returned") {
  check_pass(count, R"(
    b0:
      v0:o = Param flag=stable
      v1:o = Load v0 heap=4
      v2:o = Load v1 heap=4
      Return v2)",
             R"(
    b0:
      v0:o = Param flag=stable
      v1:o = Load v0 heap=4
      v2:o = Load v1 heap=4
      IncRef v2
      Return v2)");
}

TEST_CASE("references: it is held across what may free it") {
  check_pass(count, R"(
    b0:
      v0:o = Param flag=stable
      v1:o = Load v0 heap=4
      Call helper=free
      v2:i = Load v1
      Return v2)",
             R"(
    b0:
      v0:o = Param flag=stable
      v1:o = Load v0 heap=4
      IncRef v1
      Call helper=free
      v2:i = Load v1
      DecRef v1
      Return v2)");
}

TEST_CASE("references: a new reference moves into memory, and is borrowed from there") {
  check_unchanged(count, R"(
    b0:
      v0:o = Param flag=stable
      v1:o = Call helper=make
      Store v1 v0 heap=4
      v2:i = Load v1
      Return v2)");
}

TEST_CASE("references: a helper that takes one does not keep the object alive") {
  check_pass(count, R"(
    b0:
      v0:o = Param
      Call v0 helper=take
      Return v0)",
             R"(
    b0:
      v0:o = Param
      IncRef v0
      Call v0 helper=take
      Return v0)");
}

TEST_CASE("references: immortal objects are not counted") {
  check_unchanged(count, R"(
    b0:
      v0:o = Param flag=stable
      v1:o = Load v0 flag=immortal
      Store v1 v0 heap=4
      Call helper=free
      Store #o16 v0 heap=4
      Return v1)");
}

TEST_CASE("references: an exit lists what is held") {
  check_pass(count, R"(
    b0:
      v0:o = Param
      v1:o = Load v0 heap=4
      GuardType v1 imm=8 { run | local v0 v1 }
      Return v0)",
             R"(
    b0:
      v0:o = Param
      v1:o = Load v0 heap=4
      GuardType v1 imm=8 { run | local v0 v1 } held v0
      Return v0)");
}

TEST_CASE("references: only the last reference is released") {
  check_pass(count, R"(
    b0:
      v0:o = Param
      v1:o = Load v0 heap=4
      Release v1 { run | }
      Release v0 { run | local v0 }
      Release v0 { run | }
      Return #0)",
             R"(
    b0:
      v0:o = Param
      v1:o = Load v0 heap=4
      Release v0 { run | }
      Return #0)");
}

TEST_CASE("references: a replaced object is adopted from memory") {
  check_pass(count, R"(
    b0:
      v0:o = Param flag=stable
      v1:o = Load v0 heap=4
      Store #o16 v0 heap=4
      Adopt v1
      Release v1 { run | }
      Return #0)",
             R"(
    b0:
      v0:o = Param flag=stable
      v1:o = Load v0 heap=4
      Store #o16 v0 heap=4
      Release v1 { run | }
      Return #0)");
}

TEST_CASE("references: a box that is still needed is not reused") {
  check_pass(count, R"(
    b0:
      v0:o = Param flag=stable
      v1:o = Load v0 heap=4
      v2:o = StoreNumber #f1 v1 v0 heap=4
      v3:f = UnboxFloat v1
      Return v3)",
             R"(
    b0:
      v0:o = Param flag=stable
      v1:o = Load v0 heap=4
      IncRef v1
      v2:o = StoreNumber #f1 v1 v0 heap=4
      v3:f = UnboxFloat v1
      DecRef v1
      Return v3)");
}

TEST_CASE("references: during an escape each local slot owns one") {
  check_pass(count, R"(
    b0:
      v0:o = Param
      Escape { run | local v0 local v0 }
      Resume { run synced=1 | local v0 local v0 }
      Return v0)",
             R"(
    b0:
      v0:o = Param
      IncRef v0
      Escape { run | local v0 local v0 }
      Resume { run synced=1 | local v0 local v0 }
      DecRef v0
      Return v0)");
}

TEST_CASE("references: an operand needs its own, as f_locals may overwrite the slot") {
  check_pass(count, R"(
    b0:
      v0:o = Param
      Escape v0 { run | local v0 }
      Return v0)",
             R"(
    b0:
      v0:o = Param
      IncRef v0
      Escape v0 { run | local v0 }
      DecRef v0
      Return v0)");
}

TEST_CASE("references: unless overwritten locals survive") {
  check_unchanged(count_with_survivors, R"(
    b0:
      v0:o = Param
      Escape v0 { run | local v0 }
      Return v0)");
}

TEST_CASE("references: a failed escape gives nothing to let go of") {
  check_pass(count, R"(
    b0:
      v0:o = Call helper=escape { run | }
      BranchError v0 -> b1 b2
    b1:
      Return #o0
    b2:
      Return #o16)",
             R"(
    b0:
      v0:o = Call helper=escape { run | }
      BranchError v0 -> b1 b2
    b1:
      Return #o0
    b2:
      DecRef v0
      Return #o16)");
}

TEST_CASE("references: a phi owns on every edge if it does on one") {
  check_pass(count, R"(
    b0:
      v0:o = Param flag=stable
      Branch v0 #o16 -> b1 b2
    b1:
      v1:o = Load v0 heap=4
      Jump -> b3
    b2:
      v2:o = Call helper=make
      Jump -> b3
    b3: <- b1 b2
      v3:o = Phi v1 v2
      Return v3)",
             R"(
    b0:
      v0:o = Param flag=stable
      Branch v0 #o16 -> b1 b2
    b1:
      v1:o = Load v0 heap=4
      IncRef v1
      Jump -> b3
    b2:
      v2:o = Call helper=make
      Jump -> b3
    b3: <- b1 b2
      v3:o = Phi v1 v2
      Return v3)");
}

TEST_CASE("references: a walk along a chain counts nothing") {
  check_unchanged(count, R"(
    b0:
      v0:o = Param flag=stable
      v1:o = Load v0 heap=4
      Jump -> b1
    b1: <- b0 b1
      v2:o = Phi v1 v3
      v3:o = Load v2 heap=4
      Jump -> b1)");
}

TEST_CASE("references: what a loop may free is held once, before it") {
  check_pass(count, R"(
    b0:
      v0:o = Param flag=stable
      v1:o = Load v0 heap=4
      Jump -> b1
    b1: <- b0 b1
      v2:i = Load v1
      Call helper=free
      Jump -> b1)",
             R"(
    b0:
      v0:o = Param flag=stable
      v1:o = Load v0 heap=4
      IncRef v1
      Jump -> b1
    b1: <- b0 b1
      v2:i = Load v1
      Call helper=free
      Jump -> b1)");
}

}  // namespace
}  // namespace ktjit::test
