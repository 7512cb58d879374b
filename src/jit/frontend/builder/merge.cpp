// Joining paths. A value stays unboxed or virtual if it is so on every path and is shared between
// the same slots on every path. If the sharing differs, its object has to be made: two objects made
// from it later would be told apart by `is`.
#include "jit/frontend/builder/builder.h"

namespace ktjit::frontend {
namespace {

using Kind = Shape::Kind;

// After this many attempts a loop's header assumes nothing.
constexpr int kHopefulAttempts = 7;

// The values that one slot or field has on each of the paths.
struct Group {
  std::span<Value*> members;
  bool changes = false;  // the loop that starts here is expected to replace it
  std::span<Group*> fields;
  Rep lazy = Rep::None;  // the kind of number that may go without a box
  Value* result = nullptr;
  Group* next = nullptr;  // with the same first member
};

bool field_changes(const Value* value, size_t field) {
  switch (value->shape->kind) {
    case Kind::Instance:
    case Kind::Cell: return true;
    case Kind::RangeIterator: return field == 0;
    case Kind::SequenceIterator:
    case Kind::ReversedList:
    case Kind::Enumerate: return field > 0;
    case Kind::Zip: return field >= value->fields.size() / 2;
    default: return false;
  }
}

// For a loop's header, the paths after the first are back edges from earlier attempts. They shape
// the result, but give its phis no inputs.
class Merger {
 public:
  Merger(Builder& b, std::vector<Path>& paths, const jit::Flow::Loop* loop)
      : b_(b), paths_(paths), loop_(loop), real_(loop ? 1 : paths.size()) {}

  void run() {
    align_frames();
    std::vector<Group*> groups(paths_[0].slots.size());
    std::vector<Value*> members(paths_.size());
    do {
      settled_ = true;
      stamp_ = b_.new_stamp();
      for (size_t slot = 0; slot < groups.size(); slot++) {
        for (size_t i = 0; i < paths_.size(); i++) members[i] = paths_[i].slots[slot].value;
        groups[slot] = visit(members, slot_changes(slot));
      }
    } while (!settled_);
    block_ = b_.graph.make_block();
    Path joined{block_, std::vector<Slot>(groups.size()), paths_[0].pushed};
    for (size_t slot = 0; slot < groups.size(); slot++) {
      bool stored =
          std::ranges::all_of(paths_, [&](auto& path) { return path.slots[slot].stored; });
      Value* value = result(groups[slot]);
      joined.slots[slot] = {value, value->kept || (stored && !value->lazy && !slot_changes(slot))};
    }
    for (size_t i = 0; i < real_; i++) {
      on(i, [&] { b_.emit(Op::Jump, Rep::None, {}); });
      ir::Graph::link(paths_[i].block, block_);
    }
    b_.resume_path(std::move(joined));
  }

 private:
  bool hopeless() const { return loop_ && b_.lessons.attempt >= kHopefulAttempts; }

  bool slot_changes(size_t slot) const {
    const Activation& frame = *b_.frame;
    bool consumers = frame.fusion && slot < frame.base && slot + Fusion::kValues >= frame.base;
    return hopeless() || (loop_ && consumers) ||
           (loop_ && slot >= frame.local(0) && slot < frame.stack() &&
            loop_->assigns[slot - frame.local(0)]);
  }

  template <class Action>
  void on(size_t path, Action&& action) {
    std::swap(b_.path, paths_[path]);
    b_.changed();
    action();
    std::swap(b_.path, paths_[path]);
  }

  void make(size_t path, Value* value) {
    if (value->has_object()) return;
    on(path, [&] { b_.box(value); });
    settled_ = false;
  }

  void align_frames() {
    int pushed =
        hopeless() ? b_.frame->depth + 1 : std::ranges::max(paths_, {}, &Path::pushed).pushed;
    for (size_t i = 0; i < paths_.size(); i++) on(i, [&] { b_.push_frames(pushed); });
    // Only the innermost activation can have read or assigned a local on some of the paths.
    const Activation& frame = *b_.frame;
    for (int local = 0; local < frame.unit.bytecode.locals; local++) {
      auto kept = [&](const Path& path) { return path.slots[frame.local(local)].value->kept; };
      if (std::ranges::none_of(paths_, kept) ||
          (std::ranges::all_of(paths_, kept) && !slot_changes(frame.local(local))))
        continue;
      for (size_t i = 0; i < paths_.size(); i++) on(i, [&] { b_.load_kept(frame, local); });
    }
  }

  Group* find(std::span<Value*> members, bool changes) const {
    if (members[0]->stamp != stamp_) return nullptr;
    // What a loop replaces must not share a phi by the accident of starting out equal.
    if (changes && std::ranges::none_of(members, &Value::is_unmade)) return nullptr;
    for (auto* group = static_cast<Group*>(members[0]->note); group; group = group->next) {
      if (group->changes == changes && std::ranges::equal(group->members, members)) return group;
    }
    return nullptr;
  }

  Group* visit(std::span<Value*> given, bool changes) {
    for (size_t i = real_; i < given.size(); i++)
      changes |= !given[i]->unchanged && !given[i]->shape;
    if (Group* known = find(given, changes)) return known;
    auto* group = b_.arena.make<Group>(Group{b_.arena.copy<Value*>(given), changes});
    std::span<Value*> members = group->members;
    for (size_t i = 0; i < members.size(); i++) {
      bool shared = members[i]->stamp == stamp_;
      if ((shared && members[i]->is_unmade()) || (hopeless() && !members[i]->kept))
        make(i, members[i]);
      if (i == 0) {
        group->next = shared ? static_cast<Group*>(members[0]->note) : nullptr;
        members[0]->note = group;
      }
      members[i]->stamp = stamp_;
    }
    if (std::ranges::any_of(members, &Value::shape)) {
      visit_virtual(group);
    } else if (!members[0]->kept && (changes || !loop_)) {
      choose_number(group);
    }
    return group;
  }

  void visit_virtual(Group* group) {
    const Value* first = group->members[0];
    bool alike = std::ranges::all_of(group->members, [&](const Value* other) {
      return other->shape == first->shape && other->fields.size() == first->fields.size();
    });
    // A loop is likely to fill these.
    if (!alike || (loop_ && (first->is(Kind::List) || first->is(Kind::Dict)))) {
      for (size_t i = 0; Value* member : group->members) {
        if (member->shape) make(i, member);
        i++;
      }
      group->changes |= loop_ && paths_.size() > real_;
      if (group->changes || !loop_) choose_number(group);
      return;
    }
    group->fields = b_.arena.array<Group*>(first->fields.size());
    std::vector<Value*> members(group->members.size());
    for (size_t field = 0; field < group->fields.size(); field++) {
      // Making one field's object may have made a member that shares it.
      if (!std::ranges::all_of(group->members, &Value::shape)) return;
      for (size_t i = 0; i < members.size(); i++) members[i] = group->members[i]->fields[field];
      group->fields[field] =
          visit(members, loop_ && (group->changes || field_changes(first, field)));
    }
  }

  static bool all_numbers(const Group* group) {
    return std::ranges::all_of(group->members, [&](const Value* member) {
      return member->is_number() && member->type == group->members[0]->type;
    });
  }

  void choose_number(Group* group) {
    if (all_numbers(group)) return;
    for (const Value* member : group->members) {
      if (member->is_unmade() && member->raw && group->lazy != Rep::Float) {
        group->lazy = member->raw->rep;
      }
    }
    for (size_t i = 0; Value* member : group->members) {
      if (!member->is_unmade() || !member->raw || member->raw->rep != group->lazy) make(i, member);
      i++;
    }
  }

  template <class Input>
  Instr* phi(const Group* group, Rep rep, Input&& input) {
    std::vector<Instr*> inputs;
    for (Value* member : group->members.first(real_)) inputs.push_back(input(member));
    if (!loop_ && std::ranges::count(inputs, inputs[0]) == std::ssize(inputs)) return inputs[0];
    Instr* phi = b_.graph.make(Op::Phi, rep, inputs);
    phi->block = block_;
    block_->phis.push_back(phi);
    if (!loop_ && rep == Rep::Int) {
      phi->range = inputs[0]->range;
      for (const Instr* other : inputs) phi->range = phi->range.join(other->range);
    }
    return phi;
  }

  // An iterator's position moves one way. The back edge checks that, as it does every guess.
  void guess_ranges(Value* iterator, const Group* group) {
    size_t field = iterator->is(Kind::RangeIterator) ? 0 : 1;
    bool counts =
        field == 0 || iterator->is(Kind::SequenceIterator) || iterator->is(Kind::Enumerate);
    if (!loop_ || !counts || group->changes || b_.lessons.attempt >= kHopefulAttempts / 2) return;
    Instr* position = iterator->fields[field]->raw;
    if (!position || position->block != block_) return;
    ir::Range start = position->inputs[0]->range;
    const Instr* step = field == 0 ? iterator->fields[2]->raw : b_.integer(1);
    if (step && step->range.low > 0) position->range.low = start.low;
    if (step && step->range.high < 0) position->range.high = start.high;
  }

  Value* result(Group* group) {
    if (group->result) return group->result;
    std::span<Value*> members = group->members;
    Value* value = group->result = b_.arena.make<Value>(*members[0]);
    if (value->shape) {
      value->fields = b_.arena.array<Value*>(group->fields.size());
      for (size_t i = 0; i < group->fields.size(); i++) value->fields[i] = result(group->fields[i]);
      guess_ranges(value, group);
      return value;
    }
    if (value->kept || (loop_ && !group->changes)) return value;
    for (const Value* member : members) {
      if (member->type != value->type || hopeless()) value->type = nullptr;
      if (member->constant != value->constant || loop_) value->constant = nullptr;
      value->maybe_absent |= member->maybe_absent || hopeless();
    }
    bool numbers = all_numbers(group) && !hopeless();
    // A type on a lazy number promises a raw value that is always right.
    if (group->lazy != Rep::None) value->type = nullptr;
    Rep rep = numbers ? value->raw->rep : group->lazy;
    value->raw = rep == Rep::None ? nullptr : phi(group, rep, [&](const Value* member) {
      return numbers || !member->has_object() ? member->raw : b_.graph.constant(rep, 0);
    });
    if (value->type == &PyBool_Type && value->raw && value->raw->block == block_) {
      value->raw->range = {0, 1};
    }
    auto boxless = [&](const Value* member) {
      return !member->object || (numbers && !member->has_identity());
    };
    value->lazy = !std::ranges::all_of(members, &Value::has_object);
    if (std::ranges::all_of(members, boxless)) {
      value->object = nullptr;
      value->lazy = false;
      return value;
    }
    value->object = phi(group, Rep::Object, [&](const Value* member) {
      return member->object ? member->object : b_.immortal(cpython::no_box());
    });
    if (value->object->block == block_ && value->type && !value->lazy) {
      b_.object(value->object, value->type);
    }
    return value;
  }

  Builder& b_;
  std::vector<Path>& paths_;
  const jit::Flow::Loop* loop_;
  size_t real_;
  ir::Block* block_ = nullptr;
  uint32_t stamp_ = 0;
  bool settled_ = true;
};

}  // namespace

void Builder::merge(std::vector<Path>& paths) {
  std::erase_if(paths, [&](const Path& other) { return !is_alive(other); });
  if (paths.empty()) return abandon_path();
  if (paths.size() == 1) return resume_path(std::move(paths[0]));
  for (Path& other : paths) {
    resume_path(std::move(other));
    other = take_path();
  }
  Merger(*this, paths, nullptr).run();
}

Builder::Header Builder::open_loop(const jit::Flow::Loop& loop) {
  std::vector<Path> paths;
  paths.push_back(take_path());
  for (const Path& misfit : lessons.misfits[context]) {
    if (misfit.slots.size() != paths[0].slots.size()) continue;
    paths.push_back(copy(misfit));
    paths.back().block = nowhere_;
    // The callers may have read other locals from their frames this time, and the loop reads none.
    for (size_t slot = 0; slot < frame->base; slot++) {
      Slot& then = paths.back().slots[slot];
      if (then.value->kept == paths[0].slots[slot].value->kept) continue;
      then = copy(paths[0]).slots[slot];
      then.value->unchanged = true;
    }
  }
  Merger(*this, paths, &loop).run();
  return {copy(path), context};
}

}  // namespace ktjit::frontend
