#include "jit/passes/streams/preheader.h"

#include "jit/ir/fold.h"

namespace ktjit::passes::streams {

using namespace ir;

Instr* Preheader::emit(Instr* instr) {
  Instr* folded = fold(graph_, instr);
  if (folded != instr) return folded;
  // The arms of a branch each have their own copy of an address, and a kernel needs to have one.
  auto earlier = std::ranges::find_if(
      code_, [&](const Instr* other) { return is_same_operation(other, instr); });
  if (earlier != code_.end() && instr->is(kPure)) return *earlier;
  instr->block = landmark_->block->predecessors[0];
  return code_.emplace_back(instr);
}

Instr* Preheader::compare(Cond cond, Instr* left, Instr* right) {
  Instr* instr = graph_.make(Op::Compare, Rep::Int, {left, right});
  instr->cond = cond;
  return emit(instr);
}

Instr* Preheader::choose(Instr* truth, Instr* if_true, Instr* otherwise) {
  Op op = if_true->rep == Rep::Int ? Op::Select : Op::Pick;
  return emit(graph_.make(op, if_true->rep, {truth, if_true, otherwise}));
}

Instr* Preheader::hoist(const Instr* instr, std::span<Instr* const> inputs) {
  Instr* copy = graph_.make(instr->op, instr->rep, inputs);
  Instr made = *copy;
  *copy = *instr;
  copy->id = made.id;
  copy->inputs = made.inputs;
  if (copy->state) copy->state = state(), copy->reason = Reason::Early;
  return emit(copy);
}

// That of the Landmark, as it is on the way in.
State* Preheader::state() {
  if (state_) return state_;
  state_ = graph_.arena.make<State>(*landmark_->state);
  state_->entries = graph_.arena.copy<Entry>(state_->entries);
  for (Entry& entry : state_->entries) {
    if (entry.value && entry.value->block == landmark_->block) entry.value = entry.value->inputs[0];
  }
  return state_;
}

void Preheader::commit() {
  Vector<Instr*>& instrs = landmark_->block->predecessors[0]->instrs;
  instrs.insert(instrs.end() - 1, code_.begin(), code_.end());
}

}  // namespace ktjit::passes::streams
