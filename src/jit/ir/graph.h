// The typed SSA graph.
#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <span>
#include <unordered_map>

#include "jit/ir/ops.h"
#include "jit/ir/state.h"
#include "support/arena.h"

namespace ktjit::ir {

struct Block;

// Bounds on an Int value, both inclusive.
struct Range {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();

  bool within(int64_t from, int64_t to) const { return low >= from && high <= to; }
  bool contains(int64_t value) const { return low <= value && value <= high; }
  Range join(Range other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
  bool operator==(const Range&) const = default;
};

enum Flag : uint8_t {
  kNegated = 1 << 0,        // Compare, Guard: the opposite of the condition
  kImmortal = 1 << 1,       // the object needs no counting
  kStable = 1 << 2,         // something else keeps the object alive for as long as this code runs
  kMaybeAbsent = 1 << 3,    // StoreLocal: the value may stand for an empty slot
  kServes = 1 << 4,         // Resume: the interpreter would serve signals and the GIL here
  kNotNumber = 1 << 5,      // the object is neither an int nor a float
  kMaybeBorrowed = 1 << 6,  // LoadLocal: the interpreter may have left the slot without a reference
};
inline constexpr std::string_view kFlagNames[] = {"negated", "immortal", "stable",  "absent",
                                                  "serves",  "other",    "borrowed"};

struct Instr {
  Op op = Op::Const;
  Rep rep = Rep::None;
  Cond cond = Cond::Eq;
  Width width = Width::Word;
  Reason reason = Reason::Type;
  uint8_t flags = 0;
  uint16_t traits = 0;
  uint32_t id = 0;
  int32_t offset = 0;
  int64_t imm = 0;
  Heap heap = 0;
  std::span<Instr*> inputs;
  State* state = nullptr;
  // The references that compiled code holds when it exits here, one element for each.
  std::span<Instr*> held;
  const Helper* helper = nullptr;
  Block* block = nullptr;
  Instr* replacement = nullptr;
  int64_t type = 0;  // an object's exact class, where that is fixed and known
  Range range;

  bool is(uint16_t trait) const { return traits & trait; }
  bool has(Flag flag) const { return flags & flag; }
  bool is_const() const { return op == Op::Const; }
  bool is_const(int64_t value) const { return op == Op::Const && imm == value; }
  double number() const { return std::bit_cast<double>(imm); }
  // Whether compiled code must count its references to this value.
  bool counted() const { return rep == Rep::Object && !is_const() && !has(kImmortal); }
  // Whether the operation takes over a reference to the operand at `index`.
  bool takes(size_t index) const;

  template <class Visit>
  void for_each_use(Visit&& visit) {
    for (Instr*& input : inputs) visit(input);
    if (state) {
      for (Entry& entry : state->entries) {
        if (entry.value) visit(entry.value);
      }
    }
    for (Instr*& reference : held) visit(reference);
  }
};

struct Block {
  explicit Block(Arena* arena) : phis(arena), instrs(arena), predecessors(arena) {}

  uint32_t index = 0;
  Vector<Instr*> phis;
  Vector<Instr*> instrs;
  Vector<Block*> predecessors;  // in the order of the phis' inputs
  Block* targets[2] = {};

  std::span<Block* const> successors() const {
    return {targets, size_t{targets[0] != nullptr} + size_t{targets[1] != nullptr}};
  }
  bool is_loop_header() const {
    return !predecessors.empty() && predecessors.back()->index >= index;
  }
  size_t predecessor_index(const Block* block) const {
    return std::ranges::find(predecessors, block) - predecessors.begin();
  }
};

// Blocks stand in an order in which only back edges point backwards. Back edges come last among a
// block's predecessors, and a block that ends in a branch is its successors' only predecessor.
class Graph {
 public:
  explicit Graph(Arena& arena) : arena(arena), blocks(&arena), constants_(&arena) {}

  Instr* make(Op op, Rep rep, std::span<Instr* const> inputs);
  Instr* make(Op op, Rep rep, std::initializer_list<Instr*> inputs = {}) {
    return make(op, rep, std::span(inputs.begin(), inputs.size()));
  }
  Instr* constant(Rep rep, int64_t bits);
  Instr* thread();

  Block* make_block() { return arena.make<Block>(&arena); }
  void place(Block* block);
  static void link(Block* from, Block* to);

  // Points every use of an instruction that has a replacement at that replacement.
  void apply_replacements();
  uint32_t value_count() const { return next_id_; }

  Arena& arena;
  Vector<Block*> blocks;

 private:
  struct ConstantHash {
    size_t operator()(std::pair<Rep, int64_t> key) const { return key.second; }
  };
  std::pmr::unordered_map<std::pair<Rep, int64_t>, Instr*, ConstantHash> constants_;
  Instr* thread_ = nullptr;
  uint32_t next_id_ = 0;
};

inline Instr* resolve(Instr* instr) {
  while (instr->replacement) instr = instr->replacement;
  return instr;
}

// Known objects are separate instructions, so that each has a short life, and still equal.
inline int64_t identity(const Instr* value) {
  return value->op == Op::Known ? value->imm : reinterpret_cast<int64_t>(value);
}

inline bool is_same_operation(const Instr* a, const Instr* b) {
  return a->op == b->op && a->rep == b->rep && a->cond == b->cond && a->width == b->width &&
         a->has(kNegated) == b->has(kNegated) && a->imm == b->imm && a->offset == b->offset &&
         a->helper == b->helper && a->heap == b->heap &&
         std::ranges::equal(a->inputs, b->inputs, {}, identity, identity);
}

// The letter of the signature that governs the operand at `index`, or 0 if there are too many.
char operand_letter(Op op, size_t index);

}  // namespace ktjit::ir
