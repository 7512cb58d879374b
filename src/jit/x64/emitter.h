// The emitter's state. Its methods are in one file for each family of operations.
#pragma once

#include <vector>

#include "cpython/layout.h"
#include "jit/x64/allocator.h"
#include "jit/x64/emit.h"

namespace ktjit::x64 {

using cpython::found;
using cpython::layout;
using ir::Block;
using ir::Instr;
using ir::Op;
using ir::Rep;

class Emitter {
 public:
  Emitter(ir::Graph& graph, const Target& target, jit::ExitTable& exits);
  std::optional<MachineCode> run();

 private:
  // emit_control.cpp
  void emit_block(Block* block);
  void emit_instr(Instr* instr);
  void arrive(Block* block);
  void jump(const Block* from);
  void branch(Instr* instr);
  void leave(Instr* instr);
  const Block* next_emitted(const Block* block) const;

  // emit_exits.cpp. An exit is recorded once the instruction has all its registers.
  uint32_t record_exit(const Instr* instr, ir::Reason reason);
  jit::ExitEntry locate(const Instr* value);
  void jump_to_exit(uint32_t exit);
  Label exit_label(const Instr* instr);
  void maybe_force_exit(const Instr* instr);
  void guard(Instr* instr);
  void guard_type(Instr* instr);
  void exit_and_perhaps_return(const Instr* instr, Label exit);
  void resume(Instr* instr);
  void poll(Instr* instr);

  // emit_switches.cpp. Comes before each Guard and Branch.
  void jump_along_chain(Instr* test);

  // emit_numbers.cpp
  struct Test {
    CondCode code;
    bool unordered_matters = false;  // floats for Eq or Ne: the parity flag means unequal
  };
  Test compare(Instr* instr);
  void jump_if(Test test, bool outcome, Label target);
  void integer_operation(Instr* instr, Inst::Id opcode);
  void shift(Instr* instr, Inst::Id opcode);
  void divide(Instr* instr);
  void count_bits(Instr* instr);
  void float_operation(Instr* instr, Inst::Id opcode);
  void float_unary(Instr* instr);
  void convert(Instr* instr);
  void materialize_condition(Instr* instr);
  void select(Instr* instr);
  void pick(Instr* instr);

  // emit_streams.cpp
  void stream(Instr* instr);

  // emit_objects.cpp
  Mem address(Instr* instr, size_t base);
  void load(Instr* instr);
  void store(Instr* instr);
  void store_number(Instr* instr);
  void reserve(Instr* instr);
  void box(Instr* instr);
  void box_cached_int(const Gp& target, const Gp& value, Label not_cached);
  void unbox(Instr* instr);
  void jump_unless_type(const Gp& object, const void* type, Label target);
  void increment(const Gp& object);
  void release(Instr* instr);

  // emit_calls.cpp
  void parameter(Instr* instr);
  void call_helper(Instr* instr);
  void call_version(Instr* instr);
  void define_result(Instr* instr);
  void output(Instr* instr);
  Mem frame_field(int offset);
  void frame_operation(Instr* instr);
  Mem local_slot(Instr* instr, size_t generator);
  void load_local(Instr* instr);
  void store_local(Instr* instr);

  struct Arrival {
    Allocator::Edge edge;
    Label label;  // invalid for the edge that falls through
  };
  struct BlockInfo {
    Label label;
    Allocator::Assignment start;
    std::vector<Arrival> arrivals;
  };

  ir::Graph& graph_;
  const Target& target_;
  const Stubs& stubs_;
  jit::ExitTable& exits_;
  Assembly a;
  Allocator registers_;
  std::vector<BlockInfo> blocks_;
  std::vector<std::pair<uint32_t, Label>> resumes_;
  std::unordered_map<const Instr*, Label> cases_;
  Label entry_ = a.newLabel();
  Label shared_exit_ = a.newLabel();
  int outgoing_words_ = 0;
  bool frame_in_scratch_ = false;  // r11 holds the current frame
};

}  // namespace ktjit::x64
