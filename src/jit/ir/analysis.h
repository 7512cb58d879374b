// Facts about a graph's shape that several passes need.
#pragma once

#include <vector>

#include "jit/ir/graph.h"

namespace ktjit::ir {

class Dominators {
 public:
  explicit Dominators(const Graph& graph);
  bool dominates(const Block* above, const Block* below) const {
    return first_[below->index] - first_[above->index] < size_[above->index];
  }

 private:
  // A block's subtree takes the preorder numbers from first_ on.
  std::vector<uint32_t> first_;
  std::vector<uint32_t> size_;
};

// The blocks of the loop that `header` starts, itself included.
std::vector<Block*> loop_blocks(Block* header);

class Liveness {
 public:
  explicit Liveness(Graph& graph);

  // What is live on entry, less the block's phis and floating values.
  const Vector<Instr*>& live_in(const Block* block) const { return live_in_[block->index]; }

  // Makes `live_after` answer for this block.
  void enter(Block* block);
  // Whether `value` is needed after the instruction at `position`; -1 is the block's start.
  bool live_after(const Instr* value, int position) const {
    const LastUse& use = last_use_[value->id];
    return use.visit == visit_ && use.position > position;
  }

 private:
  struct LastUse {
    uint32_t visit = 0;
    int position = 0;
  };
  template <class Visit>
  void for_each_live_out(const Block* block, Visit&& visit) const;

  Vector<Vector<Instr*>> live_in_;
  std::vector<LastUse> last_use_;
  uint32_t visit_ = 0;
};

}  // namespace ktjit::ir
