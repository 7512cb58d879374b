#include "jit/ir/analysis.h"

#include <climits>

namespace ktjit::ir {

Dominators::Dominators(const Graph& graph)
    : first_(graph.blocks.size()), size_(graph.blocks.size(), 1) {
  std::vector<uint32_t> parent(graph.blocks.size());
  for (const Block* block : graph.blocks) {
    if (block->predecessors.empty()) continue;
    uint32_t common = block->predecessors[0]->index;
    for (const Block* predecessor : block->predecessors) {
      uint32_t other = predecessor->index;
      if (other >= block->index) continue;
      while (common != other) {
        uint32_t& later = common > other ? common : other;
        later = parent[later];
      }
    }
    parent[block->index] = common;
  }
  for (size_t i = parent.size(); i-- > 1;) size_[parent[i]] += size_[i];
  std::vector<uint32_t> used(parent.size(), 1);
  for (size_t i = 1; i < parent.size(); i++) {
    first_[i] = first_[parent[i]] + used[parent[i]];
    used[parent[i]] += size_[i];
  }
}

std::vector<Block*> loop_blocks(Block* header) {
  uint32_t last = header->index;
  for (const Block* latch : header->predecessors) last = std::max(last, latch->index);
  std::vector<bool> seen(last - header->index + 1);
  std::vector<Block*> blocks{header};
  seen[0] = true;
  for (size_t i = 0; i < blocks.size(); i++) {
    for (Block* predecessor : blocks[i]->predecessors) {
      if (predecessor->index < header->index) continue;
      size_t place = predecessor->index - header->index;
      if (place >= seen.size()) seen.resize(place + 1);
      if (seen[place]) continue;
      seen[place] = true;
      blocks.push_back(predecessor);
    }
  }
  return blocks;
}

template <class Visit>
void Liveness::for_each_live_out(const Block* block, Visit&& visit) const {
  for (const Block* successor : block->successors()) {
    for (Instr* value : live_in(successor)) visit(value);
    if (successor->phis.empty()) continue;
    size_t edge = successor->predecessor_index(block);
    for (const Instr* phi : successor->phis) visit(phi->inputs[edge]);
  }
}

// One backward walk finds all but what only a back edge keeps alive. In SSA form that is what is
// live at the loop's header, and it is live throughout the loop.
Liveness::Liveness(Graph& graph)
    : live_in_(graph.blocks.size(), &graph.arena), last_use_(graph.value_count()) {
  std::vector<Instr*> found;
  for (size_t i = graph.blocks.size(); i-- > 0;) {
    Block* block = graph.blocks[i];
    auto add = [&](Instr* value) {
      if (std::exchange(last_use_[value->id].visit, visit_) == visit_) return;
      if (value->block != block && !value->is(kFloating)) found.push_back(value);
    };
    visit_++;
    found.clear();
    for_each_live_out(block, add);
    const State* previous = nullptr;
    for (Instr* instr : block->instrs) {
      if (instr->state && instr->state == previous && instr->held.empty()) {
        for (Instr* input : instr->inputs) add(input);
      } else {
        instr->for_each_use(add);
      }
      if (instr->state) previous = instr->state;
    }
    live_in_[i].assign(found.begin(), found.end());
    if (!block->is_loop_header()) continue;
    for (const Block* member : loop_blocks(block)) {
      Vector<Instr*>& live = live_in_[member->index];
      visit_++;
      for (const Instr* value : live) last_use_[value->id].visit = visit_;
      for (Instr* value : found) {
        if (last_use_[value->id].visit != visit_) live.push_back(value);
      }
    }
  }
}

void Liveness::enter(Block* block) {
  visit_++;
  int position = 0;
  auto use = [&](const Instr* value) { last_use_[value->id] = {visit_, position}; };
  for (Instr* instr : block->instrs) {
    instr->for_each_use(use);
    position++;
  }
  position = INT_MAX;
  for_each_live_out(block, use);
}

}  // namespace ktjit::ir
