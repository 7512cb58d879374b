// The register allocator. It walks forward once, together with the emitter: a value takes a
// register when it is made or needed, and gives it up to one that is needed sooner.
#pragma once

#include <array>
#include <vector>

#include "jit/exits.h"
#include "jit/ir/analysis.h"
#include "jit/x64/assembly.h"

namespace ktjit::x64 {

// Known objects are rematerialized like constants.
inline bool is_immediate(const ir::Instr* value) {
  return value->is_const() || value->op == ir::Op::Known;
}

inline bool fits_32_bits(const ir::Instr* value) {
  return is_immediate(value) && value->imm == static_cast<int32_t>(value->imm);
}

class Allocator {
 public:
  // Registers 0-15 are the general ones, and 16-31 the float ones. Places beyond are stack slots.
  static constexpr int kFirstFloat = 16;
  static constexpr int kFirstSlot = 32;
  static constexpr int kNowhere = -1;

  // A live value that is in no register is in its slot.
  struct Assignment {
    std::array<ir::Instr*, kFirstSlot> holder{};
    uint32_t also_in_slot = 0;
  };
  struct Edge {
    const ir::Block* from;
    Assignment assignment;
  };
  struct Move {
    int target;
    int source;  // kNowhere for an immediate
    const ir::Instr* value;
  };

  Allocator(ir::Graph& graph, Assembly& assembly, bool spill_everything);

  // Blocks. `choose` settles where values are at the start of one that several edges reach.
  Assignment choose(const ir::Block* block, std::span<const Edge> edges);
  std::vector<Move> moves_along(const Edge& edge, const ir::Block* to, const Assignment& wanted);
  void perform(std::vector<Move>& moves);
  void enter(ir::Block* block, const Assignment& assignment);
  const Assignment& assignment() const { return now_; }
  // Call after each instruction.
  void advance();

  // Operands stay in their registers until the instruction ends.
  Gp use(ir::Instr* value);
  Xmm use_float(ir::Instr* value);
  // A register, the slot, or for an int an immediate.
  asmjit::Operand use_anywhere(ir::Instr* value);
  // The result shares no register with an operand, except with `reusable` if that dies here.
  Gp define(ir::Instr* value, const ir::Instr* reusable = nullptr);
  Xmm define_float(ir::Instr* value, const ir::Instr* reusable = nullptr);
  void define_at(ir::Instr* value, int place);
  // The value's register, or else rax with a copy of it. It evicts nothing.
  Gp peek(ir::Instr* value);

  // Moves the arguments to these registers, and all that is needed later out of a call's way.
  struct Argument {
    ir::Instr* value;
    int place;
  };
  void prepare_call(const ir::Instr* call, std::span<const Argument> arguments);
  void store(const Mem& target, ir::Instr* value);

  int place_of(const ir::Instr* value) const;
  static Mem slot_address(int place) { return qword_ptr(rbp, -8 * (place - kFirstSlot + 1)); }
  int slot_count() const { return static_cast<int>(slot_ends_.size()); }
  bool holds_floats() const;
  Mem float_constant(int64_t bits);

 private:
  struct Value {
    int8_t reg = kNowhere;
    int32_t slot = kNowhere;
    uint32_t end = 0;  // positions count instructions over all blocks
    uint32_t first_use = 0;
    uint32_t use_count = 0;
  };
  struct Loop {
    uint32_t start = 0;
    uint32_t end = 0;
    bool calls = false;
  };

  void measure(ir::Graph& graph);
  uint32_t next_use(const ir::Instr* value, const Loop& loop) const;
  bool used_within(const ir::Instr* value, const Loop& loop) const;
  int slot_of(const ir::Instr* value);
  int take_register(uint32_t candidates);
  int load(ir::Instr* value);
  int define_register(ir::Instr* value, const ir::Instr* reusable);
  void assign(int reg, ir::Instr* value, bool also_in_slot);
  void vacate(int reg);
  void spill(int reg);
  void move(int target, int source);
  void load_immediate(int target, const ir::Instr* value);

  Assembly& a;
  ir::Liveness liveness_;
  std::vector<Value> values_;
  std::vector<uint32_t> uses_;
  std::vector<uint32_t> block_starts_;
  std::vector<Loop> innermost_;  // by block
  std::vector<uint32_t> slot_ends_;
  std::vector<std::pair<int64_t, Label>> float_constants_;
  Assignment now_;
  const ir::Block* block_ = nullptr;
  int index_ = 0;  // within the block
  uint32_t position_ = 0;
  uint32_t occupied_ = 0;
  uint32_t locked_ = 0;
  bool spill_everything_;
};

}  // namespace ktjit::x64
