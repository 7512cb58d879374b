// Value numbering that sees through memory. Keeping a set of available loads for each block would
// cost its size at every branch. Here each heap region has an epoch that a write replaces, and an
// instruction that reads memory is numbered together with the latest epoch of its regions.
//
// The front end peels the first iteration of inner loops, so this also hoists: what the peeled
// iteration computed or checked dominates the loop, and is reused if the loop does not write it.
#include <array>
#include <vector>

#include "jit/ir/analysis.h"
#include "jit/ir/fold.h"
#include "jit/passes/passes.h"

namespace ktjit::passes {
namespace {

using namespace ir;

using Epochs = std::array<uint32_t, 64>;

Heap written_by(const Instr* instr) {
  return instr->is(kEscapes) ? heap::kAll : instr->is(kWrites) ? instr->heap : 0;
}

class Reuse {
 public:
  explicit Reuse(Graph& graph)
      : graph_(graph),
        dominators_(graph),
        at_end_(graph.blocks.size()),
        writes_(graph.blocks.size()),
        buckets_(std::bit_ceil(graph.value_count() + 1), -1) {}

  void run() {
    for (const Block* block : graph_.blocks) {
      for (const Instr* instr : block->instrs) writes_[block->index] |= written_by(instr);
    }
    for (Block* block : graph_.blocks) {
      enter(block);
      std::erase_if(block->instrs, [&](Instr* instr) { return redundant(instr); });
      at_end_[block->index] = epochs_;
    }
    graph_.apply_replacements();
  }

 private:
  struct Available {
    const Instr* key;
    Instr* value;
    const Block* block;
    uint32_t epoch;
    int next;
  };
  // Bounds the search where many equal instructions stand in blocks that dominate nothing.
  static constexpr int kMaxProbes = 16;

  void write(Heap regions) {
    if (!regions) return;
    clock_++;
    for (; regions; regions &= regions - 1) epochs_[std::countr_zero(regions)] = clock_;
  }

  uint32_t epoch(Heap regions) const {
    uint32_t latest = 0;
    for (; regions; regions &= regions - 1) {
      latest = std::max(latest, epochs_[std::countr_zero(regions)]);
    }
    return latest;
  }

  void enter(Block* block) {
    if (block->predecessors.empty()) return;
    epochs_ = at_end_[block->predecessors[0]->index];
    Heap changed = 0;
    for (const Block* other : std::span(block->predecessors).subspan(1)) {
      if (other->index >= block->index) break;
      for (size_t region = 0; region < epochs_.size(); region++) {
        changed |= Heap{at_end_[other->index][region] != epochs_[region]} << region;
      }
    }
    if (block->is_loop_header()) {
      for (const Block* member : loop_blocks(block)) changed |= writes_[member->index];
    }
    write(changed);
  }

  int& bucket(const Instr* key, uint32_t epoch) {
    uint64_t hash = static_cast<uint64_t>(key->op) + key->imm * 31 + int64_t{key->offset} * 131 +
                    uint64_t{epoch} * 8191;
    for (const Instr* input : key->inputs) hash = hash * 1000003 + identity(input);
    return buckets_[(hash * 0x9E3779B97F4A7C15 >> 32) & (buckets_.size() - 1)];
  }

  void offer(const Instr* key, Instr* value, const Block* block) {
    uint32_t now = epoch(key->heap);
    int& head = bucket(key, now);
    available_.push_back({key, value, block, now, head});
    head = static_cast<int>(available_.size()) - 1;
  }

  Instr* find(const Instr* instr) {
    uint32_t now = epoch(instr->heap);
    int at = bucket(instr, now);
    for (int probes = 0; at >= 0 && probes < kMaxProbes; at = available_[at].next, probes++) {
      const Available& other = available_[at];
      if (other.epoch == now && is_same_operation(other.key, instr) &&
          dominators_.dominates(other.block, instr->block)) {
        return other.value;
      }
    }
    return nullptr;
  }

  void forward(Instr* store) {
    if (store->width != Width::Word) return;
    bool boxes = store->op == Op::StoreNumber;
    Instr* value = boxes ? store : store->inputs[0];
    Instr* load = graph_.make(Op::Load, value->rep, store->inputs.subspan(boxes ? 2 : 1));
    load->offset = store->offset;
    load->heap = store->heap;
    offer(load, value, store->block);
  }

  static bool always_passes(const Instr* guard) {
    if (guard->op == Op::GuardType) return guard->inputs[0]->type == guard->imm;
    return guard->op == Op::Guard &&
           decide(guard->cond, guard->inputs[0], guard->inputs[1]) == !guard->has(kNegated);
  }

  bool redundant(Instr* instr) {
    for (Instr*& input : instr->inputs) input = resolve(input);
    write(written_by(instr));
    if (instr->op == Op::Store || instr->op == Op::StoreNumber) forward(instr);
    if (!instr->is(kPure)) return false;
    if (always_passes(instr)) return true;
    Range before = instr->range;
    Instr* earlier = fold(graph_, instr);
    // The front end knew the ranges of Narrows, which are gone now.
    instr->range = {std::max(before.low, instr->range.low),
                    std::min(before.high, instr->range.high)};
    if (earlier == instr) earlier = find(instr);
    if (!earlier) {
      offer(instr, instr, instr->block);
      return false;
    }
    instr->replacement = earlier;
    return true;
  }

  Graph& graph_;
  Dominators dominators_;
  std::vector<Epochs> at_end_;
  std::vector<Heap> writes_;
  std::vector<int> buckets_;
  std::vector<Available> available_;
  Epochs epochs_{};
  uint32_t clock_ = 0;
};

}  // namespace

void reuse_values(Graph& graph) { Reuse(graph).run(); }

}  // namespace ktjit::passes
