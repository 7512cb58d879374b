// The forms that a value of the loop takes in front of it and in the kernel.
#include <algorithm>

#include "jit/passes/streams/plan.h"

namespace ktjit::passes::streams {

Value Plan::value_of(Instr* instr) const {
  auto known = values_.find(instr);
  return known == values_.end() ? Value{instr} : known->second;
}

int64_t Plan::word(Instr* scalar) {
  auto found = std::ranges::find(words_, scalar);
  if (found == words_.end()) found = words_.insert(found, scalar);
  return found - words_.begin();
}

void Plan::require(Instr* truth) { holds_ = before_.emit(Op::And, {holds_, truth}); }

// No sum of as many such values as a body has can overflow.
void Plan::require_moderate(Instr* value) { require_within(value, {-(1LL << 52), 1LL << 52}); }

void Plan::require_within(Instr* value, Range range) {
  require(before_.compare(Cond::Ge, value, before_.integer(range.low)));
  require(before_.compare(Cond::Le, value, before_.integer(range.high)));
}

Instr* Plan::first_of(const Value& value) {
  return before_.emit(Op::Add, {value.start, before_.integer(value.offset)});
}

Instr* Plan::broadcast(Instr* scalar) {
  if (scalar->rep == Rep::Object) {
    auto same = [&](const Instr* other) {
      return other == scalar ||
             (other->op == Op::Known && scalar->op == Op::Known && other->imm == scalar->imm);
    };
    auto found = std::ranges::find_if(objects_, same);
    if (found == objects_.end()) found = objects_.insert(found, scalar);
    return lanes_.integer(found - objects_.begin() + 1);
  }
  if (scalar->is_const()) return scalar;
  Instr*& step = broadcasts_[scalar];
  if (step) return step;
  Range range = scalar->range;
  if (scalar->rep == Rep::Int && assumed_bits_ != kAnyBits) {
    int64_t bound = int64_t{1} << assumed_bits_;
    range = {std::clamp(range.low, -bound, bound - 1), std::clamp(range.high, -bound, bound - 1)};
  }
  return step = lanes_.source(Op::Param, scalar->rep, word(scalar), range);
}

Instr* Plan::vector_of(const Value& value) {
  if (value.invariant) return broadcast(value.invariant);
  if (!value.start) return value.vector;
  if (!position_) position_ = lanes_.source(Op::Phi, Rep::Int, 1, {0, int64_t{1} << kCountBits});
  Instr sum{.op = Op::Add};
  return lanes_.apply(&sum, position_, broadcast(first_of(value)));
}

Instr* Plan::vector_of(Instr* instr) { return vector_of(value_of(instr)); }

Instr* Plan::hoist(const Instr* instr, std::span<Instr* const> inputs) {
  hoists_reads_ |= std::ranges::any_of(inputs, [](Instr* one) { return one->rep == Rep::Object; });
  return before_.hoist(instr, inputs);
}

// Applies a check or an unboxing to each of the objects that the vector may stand for.
Instr* Plan::open(const Instr* instr, Instr* objects, Instr* raw) {
  if (!objects) return nullptr;
  if (objects->op == Op::Select) {
    if (++openings_ > kMaxInstructions) return nullptr;
    Instr* if_set = open(instr, objects->inputs[1], raw);
    return lanes_.select(objects->inputs[0], if_set, open(instr, objects->inputs[2], raw));
  }
  if (!objects->is_const()) return opened_.contains(objects) ? raw : nullptr;
  Instr* object = objects_[objects->imm - 1];
  bool lazy = instr->inputs.size() > 1;
  if (lazy && object->is_const(rules_.no_box)) return raw;
  std::vector<Instr*> inputs{object};
  if (lazy) inputs.push_back(graph_.constant(instr->rep, 0));
  Instr* content = hoist(instr, inputs);
  return instr->rep == Rep::None ? lanes_.none() : broadcast(content);
}

Result* Plan::result_of(const Instr* phi) {
  auto found = std::ranges::find(results_, phi, &Result::phi);
  return found == results_.end() ? nullptr : &*found;
}

bool Plan::follow_opening(Instr* instr) {
  Instr* objects = vector_of(instr->inputs[0]);
  bool lazy = instr->inputs.size() > 1;
  // A lazy number that the loop carries starts out with its true raw value.
  Result* box = result_of(instr->inputs[0]);
  if (Result* raw = lazy && box ? result_of(instr->inputs[1]) : nullptr) {
    if (opened_.insert(objects).second) raw->entry = hoist(instr, {{box->entry, raw->entry}});
  }
  Instr* content = open(instr, objects, lazy ? vector_of(instr->inputs[1]) : nullptr);
  values_[instr] = {.vector = content};
  return content;
}

}  // namespace ktjit::passes::streams
