// The walk over a loop's body, in which branches become masks.
#include <algorithm>

#include "jit/ir/analysis.h"
#include "jit/passes/streams/plan.h"

namespace ktjit::passes::streams {

// If the test is of a counter against an invariant, allows only the iterations that pass it.
bool Plan::bound_count(Cond cond, bool outcome, Value left, Value right) {
  constexpr Cond kMirrored[] = {Cond::Eq, Cond::Ne, Cond::Gt, Cond::Ge, Cond::Lt, Cond::Le};
  constexpr Cond kNegation[] = {Cond::Ne, Cond::Eq, Cond::Ge, Cond::Gt, Cond::Le, Cond::Lt};
  if (cond == Cond::Below && (!outcome || !left.start || right.start)) return false;
  if (right.start) std::swap(left, right), cond = kMirrored[static_cast<int>(cond)];
  if (!left.start || !right.invariant) return false;
  if (!outcome) cond = kNegation[static_cast<int>(cond)];
  if (cond == Cond::Eq || cond == Cond::Ne) return false;
  Instr* first = first_of(left);
  require(before_.compare(cond, first, right.invariant));
  if (cond == Cond::Gt || cond == Cond::Ge) return true;
  // What wraps here is negative, and allows none.
  Instr* room = before_.emit(Op::Sub, {right.invariant, first});
  count_ = before_.choose(before_.compare(Cond::Lt, room, count_), room, count_);
  return true;
}

bool Plan::stop_where(Instr* mask) {
  if (!mask || Lanes::dependencies(mask)) return false;
  if (mask != lanes_.none()) roots_.push_back(graph_.make(Op::Guard, Rep::None, {mask}));
  return true;
}

Instr* Plan::mask_of(const Instr* test, bool outcome) {
  if (test->inputs[0]->rep == Rep::Object) return nullptr;
  Instr* mask = lanes_.compare(test->cond, vector_of(test->inputs[0]), vector_of(test->inputs[1]));
  return outcome ? mask : lanes_.invert(mask);
}

// For a Guard, or a Branch of which one arm leaves the loop.
bool Plan::expect(const Instr* test, bool outcome, const Flow& flow) {
  return bound_count(test->cond, outcome, value_of(test->inputs[0]), value_of(test->inputs[1])) ||
         stop_where(lanes_.both(flow.mask, mask_of(test, !outcome)));
}

bool Plan::follow_invariant(Instr* instr) {
  if ((!instr->is(kPure) && instr->op != Op::Known && instr->op != Op::Load) || instr->is(kOwned))
    return false;
  std::vector<Instr*> inputs;
  for (Instr* input : instr->inputs) inputs.push_back(value_of(input).invariant);
  values_[instr] = {hoist(instr, inputs)};
  hoists_reads_ |= instr->op == Op::Load || instr->op == Op::FloorDiv || instr->op == Op::Mod;
  if (!(instr->heap & heap::kBuffers)) return true;
  if (instr->op != Op::Load) return false;
  Instr* index = inputs.size() > 1 ? inputs[1] : before_.integer(0);
  accesses_.push_back({nullptr, element(inputs[0], index, instr), instr->offset, instr->width});
  return true;
}

// The sum or the difference of a counter and an invariant counts too.
bool Plan::follow_counter(Instr* instr) {
  bool adds = instr->op == Op::Add || instr->op == Op::AddChecked;
  if (!adds && instr->op != Op::Sub && instr->op != Op::SubChecked) return false;
  Value counter = value_of(instr->inputs[0]);
  Value other = value_of(instr->inputs[1]);
  if (adds && other.start) std::swap(counter, other);
  if (!counter.start || !other.invariant || other.invariant->rep != Rep::Int) return false;
  if (other.invariant->is_const() && other.invariant->range.within(-4096, 4096)) {
    counter.offset += static_cast<int>(adds ? other.invariant->imm : -other.invariant->imm);
  } else {
    require_moderate(other.invariant);
    counter.start = before_.emit(adds ? Op::Add : Op::Sub, {counter.start, other.invariant});
  }
  values_[instr] = counter;
  return true;
}

bool Plan::follow(Instr* instr, Flow& flow) {
  auto is_invariant = [&](Instr* input) { return value_of(input).invariant; };
  switch (instr->op) {
    case Op::Landmark:
    case Op::Poll: return true;
    // The body takes no reference, so this gives up none.
    case Op::Release: {
      const Instr* object = vector_of(instr->inputs[0]);
      if (object) released_ |= Lanes::dependencies(object);
      return object;
    }
    default: break;
  }
  if (std::ranges::all_of(instr->inputs, is_invariant) && follow_invariant(instr)) return true;
  switch (instr->op) {
    case Op::Load:
    case Op::Store: return follow_access(instr, flow);
    case Op::Guard: return expect(instr, !instr->has(kNegated), flow);
    case Op::GuardType:
    case Op::UnboxInt:
    case Op::UnboxFloat:
    case Op::LazyFloat: return follow_opening(instr);
    default: break;
  }
  if (follow_counter(instr)) return true;
  std::array<Instr*, 3> in{};
  for (size_t i = 0; i < std::min(in.size(), instr->inputs.size()); i++) {
    bool compares_objects = instr->inputs[i]->rep == Rep::Object && instr->op != Op::Select;
    in[i] = compares_objects ? nullptr : vector_of(instr->inputs[i]);
  }
  Instr* step = instr->op == Op::Select
                    ? lanes_.select(lanes_.compare(Cond::Ne, in[0], lanes_.none()), in[1], in[2])
                    : lanes_.apply(instr, in[0], in[1]);
  values_[instr] = {.vector = step};
  if (instr->op == Op::Truncate) {
    return stop_where(lanes_.both(flow.mask, lanes_.is_too_large(in[0])));
  }
  return step || instr->is(kRemovable);
}

Value Plan::merge_values(std::span<const Flow> flows, const Instr* phi) {
  auto input = [&](const Flow& flow) {
    return phi->inputs[phi->block->predecessor_index(flow.from)];
  };
  if (std::ranges::all_of(flows, [&](auto& flow) { return input(flow) == input(flows[0]); })) {
    return value_of(input(flows[0]));
  }
  Instr* merged = vector_of(input(flows.back()));
  for (size_t i = flows.size() - 1; i-- > 0;) {
    merged = lanes_.select(flows[i].mask, vector_of(input(flows[i])), merged);
  }
  return {.vector = merged};
}

Flow Plan::merge_flows(std::span<const Flow> flows) {
  Flow merged = flows.back();
  for (size_t i = flows.size() - 1; i-- > 0;) {
    const Flow& flow = flows[i];
    for (auto [access, stored] : flow.stored) {
      merged.stored.try_emplace(access, Flow::Stored{stored.value, lanes_.none()});
    }
    for (auto& [access, stored] : merged.stored) {
      auto here = flow.stored.find(access);
      Flow::Stored other =
          here == flow.stored.end() ? Flow::Stored{stored.value, lanes_.none()} : here->second;
      stored = {lanes_.select(flow.mask, other.value, stored.value),
                lanes_.select(flow.mask, other.mask, stored.mask)};
    }
    merged.mask = lanes_.either(flow.mask, merged.mask);
  }
  return merged;
}

bool Plan::leave(const Block* block, Flow flow, std::span<Block* const> body) {
  const Instr* last = block->instrs.back();
  auto stays = [&](int arm) { return std::ranges::count(body, block->targets[arm]) > 0; };
  auto go = [&](int arm, Instr* mask) {
    flows_[block->targets[arm]].push_back({block, mask, flow.stored});
    return mask != nullptr;
  };
  if (last->op != Op::Branch) return last->op == Op::Jump && go(0, flow.mask);
  has_invariant_branch_ |=
      value_of(last->inputs[0]).invariant && value_of(last->inputs[1]).invariant;
  if (!stays(0) || !stays(1)) return expect(last, stays(0), flow) && go(stays(1), flow.mask);

  return go(0, lanes_.both(flow.mask, mask_of(last, true))) &&
         go(1, lanes_.both(flow.mask, mask_of(last, false)));
}

bool Plan::counts(const Instr* phi) {
  return std::ranges::all_of(phi->inputs.subspan(1), [&](const Instr* next) {
    return (next->op == Op::Add || next->op == Op::AddChecked) && next->inputs[0] == phi &&
           next->inputs[1]->is_const(1);
  });
}

bool Plan::follow_body() {
  std::vector<Block*> body = loop_blocks(header_);
  std::ranges::sort(body, {}, &Block::index);
  size_t size = 0;
  for (const Block* block : body) size += block->instrs.size();
  if (size > kMaxInstructions || header_->phis.size() > kMaxPhis) return false;
  for (Instr* phi : header_->phis) {
    results_.push_back({phi, phi->inputs[0]});
    if (counts(phi)) {
      require_moderate(phi->inputs[0]);
      values_[phi] = {.start = phi->inputs[0]};
      continue;
    }
    Instr* step = lanes_.source(Op::Phi, phi->rep == Rep::Float ? Rep::Float : Rep::Int, 0, {});
    step->heap = uint64_t{1} << results_.size();
    values_[phi] = {.vector = step};
  }
  for (Block* block : body) {
    Flow flow{nullptr, lanes_.all()};
    if (block != header_) {
      if (block->is_loop_header()) return false;
      flow = merge_flows(flows_[block]);
      for (Instr* phi : block->phis) values_[phi] = merge_values(flows_[block], phi);
    }
    for (Instr* instr : std::span(block->instrs).first(block->instrs.size() - 1)) {
      if (!follow(instr, flow)) return false;
    }
    if (!leave(block, flow, body)) return false;
  }
  for (auto [access, stored] : merge_flows(flows_[header_]).stored) {
    if (!store(accesses_[access].step, stored)) return false;
  }
  // Such a branch may be all that makes a read safe.
  return !(has_invariant_branch_ && hoists_reads_) && std::ranges::any_of(accesses_, &Access::step);
}

}  // namespace ktjit::passes::streams
