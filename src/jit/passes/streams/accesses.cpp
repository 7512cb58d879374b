// A kernel's loads and stores, and the distances that they must keep.
#include <algorithm>

#include "jit/passes/streams/plan.h"

namespace ktjit::passes::streams {

Instr* Plan::element(Instr* base, Instr* index, const Instr* access) {
  Instr*& address = addresses_[{base, index, access->width}];
  if (address) return address;
  Instr* size = before_.integer(log2_size(access->width));
  return address = before_.emit(Op::Add, {base, before_.emit(Op::Shl, {index, size})});
}

bool Plan::follow_access(Instr* instr, Flow& flow) {
  bool stores = instr->op == Op::Store;
  auto place = instr->inputs.subspan(stores);
  if (place.size() < 2 || (stores ? instr->inputs[0] : instr)->rep == Rep::Object) return false;
  Value base = value_of(place[0]);
  Value index = value_of(place[1]);
  if (!base.invariant || !index.start || (stores && instr->heap != heap::kBuffers)) return false;
  Access access{nullptr, element(base.invariant, index.start, instr),
                instr->offset + index.offset * (1 << log2_size(instr->width)), instr->width,
                stores};
  auto known = std::ranges::find_if(accesses_, [&](const Access& other) {
    return other.step && other.address == access.address && other.offset == access.offset &&
           other.stores == stores && other.width == access.width && other.step->rep == instr->rep;
  });
  if (known == accesses_.end()) {
    Range range = instr->width == Width::Word ? Range{} : instr->range;
    access.step = lanes_.source(instr->op, instr->rep, word(access.address), range);
    access.step->offset = access.offset;
    access.step->width = access.width;
    known = accesses_.insert(known, access);
  }
  for (const auto& earlier : flow.stored) known->follows |= uint64_t{1} << earlier.first;
  if (stores) {
    flow.stored[known - accesses_.begin()] = {vector_of(instr->inputs[0]), lanes_.all()};
  } else {
    values_[instr] = {.vector = known->step};
  }
  return accesses_.size() <= kMaxAccesses;
}

bool Plan::store(Instr* step, Flow::Stored stored) {
  if (!stored.value || !stored.mask) return false;
  if (Lanes::dependencies(stored.value) || Lanes::dependencies(stored.mask)) return false;
  bool whole = stored.mask == lanes_.all();
  // Writing back what was there could undo another process's write to shared memory.
  if (!whole && rules_.vectors == Vectors::Avx2 && step->width != Width::Word) return false;
  step->inputs = graph_.arena.copy<Instr*>({{stored.value, stored.mask}}).first(whole ? 1 : 2);
  stores_.push_back(step);
  return true;
}

// A vector's loads all come before its stores. That shows if the store is a little ahead of the
// other access, or at the very place that the iteration goes on to read.
void Plan::keep_apart(const Access& store, const Access& other) {
  auto integer = [&](int64_t value) { return before_.integer(value); };
  Instr* distance = store.address == other.address
                        ? integer(0)
                        : before_.emit(Op::Sub, {store.address, other.address});
  Instr* ahead = before_.emit(Op::Add, {distance, integer(store.offset - other.offset)});
  auto outside = [&](Instr* low, Instr* high) {
    require(before_.emit(
        Op::Or, {before_.compare(Cond::Le, ahead, low), before_.compare(Cond::Ge, ahead, high)}));
  };
  auto extent = [&](const Access& access, int sign) {
    if (!access.step) return integer(int64_t{sign} * access.size());
    return before_.emit(Op::Mul, {count_, integer(int64_t{sign} * access.size())});
  };
  if (!other.step || other.size() != store.size())
    return outside(extent(store, -1), extent(other, 1));
  bool follows = other.follows >> (&store - accesses_.data()) & 1;
  int64_t vector = static_cast<int64_t>(rules_.vectors) / lane_size_ * store.size();
  outside(integer(other.stores ? -vector : follows ? -store.size() : 0), integer(vector));
}

}  // namespace ktjit::passes::streams
