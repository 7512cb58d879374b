// Putting a Stream together, and into the graph.
#include <algorithm>

#include "jit/passes/streams/plan.h"

namespace ktjit::passes {
namespace streams {

Plan::Plan(Graph& graph, const Instr* landmark, const StreamRules& rules, int assumed_bits)
    : graph_(graph),
      header_(landmark->block),
      rules_(rules),
      assumed_bits_(assumed_bits),
      before_(graph, landmark),
      lanes_(graph),
      count_(before_.integer(int64_t{1} << kCountBits)) {
  is_possible_ =
      follow_body() && carry() && std::ranges::none_of(lanes_.relied_on(), Lanes::dependencies);
  if (is_possible_) schedule();
}

void Plan::schedule(Instr* step) {
  if (!scheduled_.insert(step).second) return;
  for (Instr* input : step->inputs) schedule(input);
  steps_.push_back(step);
  if (step->op == Op::Param && step->rep == Rep::Int)
    require_within(words_[step->imm], step->range);
  int size = step->rep == Rep::Float                    ? 8
             : step->rep == Rep::None                   ? 0
             : step->range.within(INT16_MIN, INT16_MAX) ? 2
             : step->range.within(INT32_MIN, INT32_MAX) ? 4
                                                        : 8;
  if (step->op == Op::Load || step->op == Op::Store)
    size = std::max(size, 1 << log2_size(step->width));
  if (step->op == Op::Narrow) size = 8;
  lane_size_ = std::max(lane_size_, size);
}

void Plan::schedule() {
  for (Instr* guard : roots_) schedule(guard);
  for (Instr* check : lanes_.relied_on()) schedule(check);
  for (const Kernel::Carried& one : carried_) {
    for (Instr* step : {one.phi, one.next}) schedule(step);
  }
  for (Instr* store : stores_) {
    for (Instr* input : store->inputs) schedule(input);
  }
  for (Instr* store : stores_) schedule(store);
}

void Plan::commit() {
  for (size_t i = 0; i < accesses_.size(); i++) {
    for (size_t j = 0; accesses_[i].stores && j < accesses_.size(); j++) {
      if (j != i && !(accesses_[j].stores && j < i)) keep_apart(accesses_[i], accesses_[j]);
    }
  }
  words_[0] = before_.choose(holds_, count_, before_.integer(0));
  Instr* stream = graph_.make(Op::Stream, Rep::Int, words_);
  stream->heap = heap::kBuffers;
  stream->range = {0, int64_t{1} << kCountBits};
  stream->imm = reinterpret_cast<int64_t>(graph_.arena.make<Kernel>(
      Kernel{rules_.vectors, lane_size_, graph_.arena.copy<Instr*>(steps_),
             graph_.arena.copy<Kernel::Carried>(carried_)}));
  advance_phis(before_.emit(stream));
  before_.commit();
}

namespace {

// Narrow lanes for small invariants come first, and wide ones take over if those are not small.
bool add_streams(Graph& graph, const Instr* landmark, const StreamRules& rules) {
  Plan general(graph, landmark, rules, kAnyBits);
  if (!general.is_possible()) return false;
  for (int bits : {14, 10}) {
    Plan narrow(graph, landmark, rules, bits);
    if (!narrow.is_possible() || narrow.lane_size() >= general.lane_size()) continue;
    narrow.commit();
    Plan rest(graph, landmark, rules, kAnyBits);
    if (rest.is_possible()) rest.commit();
    return true;
  }
  general.commit();
  return true;
}

}  // namespace
}  // namespace streams

void form_streams(ir::Graph& graph, const StreamRules& rules) {
  bool added = false;
  for (const ir::Block* block : graph.blocks) {
    const ir::Instr* first = block->instrs[0];
    if (first->op != ir::Op::Landmark || !block->is_loop_header()) continue;
    if (rules.vectors != ir::Vectors::None) added |= streams::add_streams(graph, first, rules);
  }
  if (added) reuse_values(graph);
}

}  // namespace ktjit::passes
