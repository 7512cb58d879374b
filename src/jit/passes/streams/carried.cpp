// What the iterations hand on to one another, and so to the loop after the Stream.
#include <algorithm>

#include "jit/passes/streams/plan.h"

namespace ktjit::passes::streams {

bool Plan::carry(Result& result, const Instr* extreme) {
  Instr* phi = values_[result.phi].vector;
  Instr* next = result.next.vector;
  if (!next) return false;
  Instr* first = lanes_.none();
  if (Lanes::dependencies(next) && result.phi->rep == Rep::Object) {
    // Anything but a number could have a finalizer, which must run in its own iteration.
    if (released_ & Lanes::dependencies(phi) && !opened_.contains(phi)) return false;
    std::optional<int64_t> replacement = replacement_of(phi, next, extreme);
    if (!replacement) return false;
    result.replacement = *replacement;
    result.reduction.kind = Kind::Or;
  } else if (Lanes::dependencies(next)) {
    std::optional<Reduction> reduction = reduction_of(phi, next);
    if (!reduction) return false;
    result.reduction = *reduction;
    if (reduction->is_extreme()) first = lanes_.source(Op::Param, Rep::Int, word(result.entry), {});
    if (reduction->kind == Kind::Sum) {
      require_within(result.entry, {INT64_MIN / 2, INT64_MAX / 2});
      next = lanes_.within(next, 58);
    }
  } else {
    phi->range = next->range;
  }
  result.output = static_cast<int>(carried_.size());
  carried_.push_back({result.reduction.kind, phi, first, next});
  return true;
}

bool Plan::carry() {
  const Instr* extreme = nullptr;
  // An extreme comes before the box that is replaced along with it.
  for (bool objects : {false, true}) {
    for (Result& result : results_) {
      if ((result.phi->rep == Rep::Object) != objects) continue;
      result.next = counts(result.phi) ? Value{.start = result.entry, .offset = 1}
                                       : merge_values(flows_[header_], result.phi);
      if (result.next.invariant || result.next.start) continue;
      if (!carry(result, extreme)) return false;
      if (result.reduction.is_extreme()) extreme = result.next.vector;
    }
  }
  return true;
}

Instr* Plan::outcome(const Result& result, Instr* done, Instr* output) {
  if (result.next.invariant) return result.next.invariant;
  if (result.next.start) {
    Instr* last = before_.emit(Op::Sub, {done, before_.integer(1)});
    return before_.emit(Op::Add, {first_of(result.next), last});
  }
  if (result.phi->rep == Rep::Object) {
    Instr* object = result.entry;
    for (int64_t number = 1; number <= std::ssize(objects_); number++) {
      if (result.replacement ? number != result.replacement
                             : !result.next.vector->range.contains(number))
        continue;
      Instr* chosen = before_.compare(Cond::Eq, output, before_.integer(number));
      object = before_.choose(chosen, objects_[number - 1], object);
    }
    return object;
  }
  Kind kind = result.reduction.kind;
  if (kind == Kind::Last || result.reduction.is_extreme()) return output;
  Op op = kind == Kind::Sum ? Op::Add : kind == Kind::Or ? Op::Or : Op::Xor;
  return before_.emit(
      Op::And, {before_.emit(op, {result.entry, output}), before_.integer(result.reduction.mask)});
}

void Plan::advance_phis(Instr* done) {
  std::vector<Instr*> outputs;
  for (const Kernel::Carried& one : carried_) {
    Instr* output = graph_.make(Op::Output, one.phi->rep);
    output->traits = 0;
    output->imm = std::ssize(outputs);
    outputs.push_back(before_.emit(output));
  }
  Instr* ran = before_.compare(Cond::Ne, done, before_.integer(0));
  for (const Result& result : results_) {
    Instr* after = outcome(result, done, result.output < 0 ? nullptr : outputs[result.output]);
    result.phi->inputs[0] = before_.choose(ran, after, result.entry);
  }
}

}  // namespace ktjit::passes::streams
