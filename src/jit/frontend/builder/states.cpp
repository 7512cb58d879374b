// Walks over a path's values: to copy them, and to write them down for an exit.
#include "jit/frontend/builder/builder.h"

namespace ktjit::frontend {
namespace {

using ir::Entry;

class Flattener {
 public:
  Flattener(Builder& b, std::vector<Entry>& entries)
      : b_(b), entries_(entries), stamp_(b.new_stamp()) {
    entries.clear();
  }

  void add(Value* value, bool local = false) {
    if (value->kept) return entries_.push_back({Entry::Kind::Kept});
    if (value->has_object())
      return entries_.push_back({Entry::Kind::Object, local, 0, value->object});
    if (value->type == &PyBool_Type) {
      return entries_.push_back({Entry::Kind::Bool, local, 0, value->raw});
    }
    if (value->stamp == stamp_ && value->has_identity()) {
      return entries_.push_back({Entry::Kind::Alias, local, value->count});
    }
    value->stamp = stamp_;
    value->count = made_;
    made_ += value->has_identity();
    if (value->shape) {
      entries_.push_back({Entry::Kind::Virtual, local, static_cast<uint32_t>(value->fields.size()),
                          b_.address(value->shape)});
      for (Value* field : value->fields) add(field);
      return;
    }
    auto kind = value->raw->rep == Rep::Float ? Entry::Kind::Float
                : value->has_identity()       ? Entry::Kind::Int
                                              : Entry::Kind::CachedInt;
    entries_.push_back({kind, local, value->lazy, value->raw});
    if (value->lazy) entries_.push_back({Entry::Kind::Object, false, 0, value->object});
  }

  // An exit skips such a local, so it must be one entry, and one that no alias counts.
  void add_stored(Value* value) {
    if (value->kept || value->has_object()) return add(value, true);
    Instr* object = value->object ? value->object : b_.immortal(Py_None);
    entries_.push_back({Entry::Kind::Object, true, 0, object});
  }

 private:
  Builder& b_;
  std::vector<Entry>& entries_;
  uint32_t stamp_;
  uint32_t made_ = 0;
};

Value* copy_value(Arena& arena, Value* value, uint32_t stamp) {
  if (value->stamp == stamp) return value->twin;
  auto* twin = arena.make<Value>(*value);
  value->stamp = stamp;
  value->twin = twin;
  if (!value->shape) return twin;
  twin->fields = arena.copy<Value*>(value->fields);
  for (Value*& field : twin->fields) field = copy_value(arena, field, stamp);
  return twin;
}

}  // namespace

ir::State* Builder::before() {
  if (!before_) before_ = state(ir::State::Mode::Run, {frame->index});
  return before_;
}

ir::State* Builder::state(ir::State::Mode mode, const Sequel& sequel, Values doomed) {
  auto* state = arena.make<ir::State>();
  const Activation* blame = sequel.blame ? sequel.blame : frame;
  state->mode = mode;
  state->next = sequel.next;
  state->synced = sequel.synced;
  state->pushed = static_cast<uint8_t>(path.pushed);
  state->doomed = static_cast<uint32_t>(doomed.size());
  state->site = {&blame->unit, blame->index};
  if (!alive()) return state;
  if (digressions_) {
    ir::FrameState site = state->site;
    *state = *rewind_;
    state->site = site;
    state->rewinds = site.unit != rewind_->site.unit || site.index != rewind_->site.index;
    return state;
  }
  Flattener flattener(*this, entries_);
  if (sequel.result) {
    flattener.add(sequel.result);
  } else {
    state->frames = arena.array<ir::FrameState>(frame->depth + 1);
    size_t end = path.slots.size();
    for (const Activation* one = frame; one; end = one->base, one = one->caller) {
      state->frames[one->depth] = {&one->unit,
                                   one->index,
                                   static_cast<uint16_t>(one->unit.bytecode.locals),
                                   static_cast<uint16_t>(end - one->stack()),
                                   one->continuation,
                                   static_cast<uint8_t>(one->operands)};
    }
    const Slot* slot = path.slots.data();
    for (const ir::FrameState& one : state->frames) {
      for (int i = 0; i <= one.locals + one.stack; i++) {
        bool local = i > 0 && i <= one.locals;
        Value* value = slot++->value;
        local&& sequel.synced ? flattener.add_stored(value) : flattener.add(value, local);
      }
    }
  }
  for (Value* value : doomed) flattener.add(value);
  state->entries = arena.copy<Entry>(entries_);
  return state;
}

Path Builder::copy(const Path& source) {
  Path twin = source;
  uint32_t stamp = new_stamp();
  for (Slot& slot : twin.slots) slot.value = copy_value(arena, slot.value, stamp);
  return twin;
}

void Builder::start_rewinding() {
  rewind_ = digressions_ ? rewind_ : before();
  digressions_++;
}

void Builder::stop_rewinding() {
  digressions_--;
  changed();
}

Path Builder::digress(Values extra) {
  start_rewinding();
  for (Value* value : extra) push(value);
  Path original = std::exchange(path, copy(path));
  original.slots.resize(original.slots.size() - extra.size());
  return original;
}

void Builder::end_digression(Path original) {
  stop_rewinding();
  original.block = path.block;
  path = std::move(original);
}

void Builder::stamp_reachable(Value* value, uint32_t stamp) {
  if (std::exchange(value->stamp, stamp) == stamp) return;
  for (Value* field : value->fields) stamp_reachable(field, stamp);
}

bool Builder::is_reachable(Value* value, size_t slot_count) {
  uint32_t stamp = new_stamp();
  for (const Slot& slot : std::span(path.slots).first(slot_count))
    stamp_reachable(slot.value, stamp);
  return value->stamp == stamp;
}

bool Builder::shares_virtual(Value* iterator, size_t slot_count) {
  return is_reachable(iterator, slot_count) ||
         std::ranges::any_of(iterator->fields, [&](Value* inner) {
           return inner->shape && !inner->type &&
                  (shares_virtual(inner, slot_count) ||
                   std::ranges::count(iterator->fields, inner) > 1);
         });
}

bool Builder::reaches(Value* from, const Value* value) {
  uint32_t stamp = new_stamp();
  stamp_reachable(from, stamp);
  return value->stamp == stamp;
}

size_t Builder::size_of(const Value* value) {
  size_t size = 1;
  for (const Value* field : value->fields) size += size_of(field);
  return size;
}

}  // namespace ktjit::frontend
