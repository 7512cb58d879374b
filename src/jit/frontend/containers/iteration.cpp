// `for` loops. An iterator that the loop itself made is virtual, and its position stays in a
// register. One that came as an object is stepped in place.
#include "cpython/objects/attributes.h"
#include "cpython/objects/sequences.h"
#include "cpython/objects/tables.h"
#include "jit/frontend/calls/fusion.h"

namespace ktjit::frontend {
namespace {

using Kind = Shape::Kind;

// Within these bounds, stepping past the end of a range cannot overflow.
constexpr int64_t kRangeBound = int64_t{1} << 61;
constexpr ir::Heap kPosition = heap::kIterators;
constexpr ir::Heap kSequence = heap::kIterated;

const ir::Helper kDictStep = helper<cpython::dict_step>(
    {.name = "dict_step", .traits = ir::kWrites | ir::kFrees, .heap = kPosition});
const ir::Helper kStep =
    helper<cpython::step_quietly>({.name = "step_quietly",
                                   .traits = ir::kWrites | ir::kFrees | ir::kOwned,
                                   .heap = kPosition | kSequence});

const ir::Helper kSetStep = helper<cpython::set_step>(
    {.name = "set_step", .traits = ir::kWrites | ir::kFrees | ir::kOwned, .heap = kPosition});

const ir::Helper kDiscard =
    helper<Py_DecRef>({.name = "discard", .traits = ir::kFrees, .takes = 1});

bool is_virtual_iterator(const Value* value) {
  return value->shape && value->shape->kind >= Kind::RangeIterator &&
         value->shape->kind <= Kind::Zip;
}

Value* range_iterator(Builder& b, Value* range) {
  Instr* parts[3];
  for (int i = 0; i < 3; i++) {
    Value* part = range->shape ? range->fields[i]
                  : range->constant
                      ? b.constant(cpython::word_at(range->constant, layout.range_start + 8 * i))
                      : b.object(b.load(Rep::Object, {range->object, layout.range_start + 8 * i}),
                                 &PyLong_Type);
    if (!(parts[i] = index_operand(b, part, -1))) return nullptr;
    b.guard_within(parts[i], -kRangeBound, kRangeBound);
  }
  if (parts[2]->range.low < 0 && parts[2]->range.high > 0) {
    if (b.site().has(jit::kNegative) == b.site().has(jit::kPositive)) return nullptr;
    b.site().has(jit::kNegative) ? b.guard_within(parts[2], -kRangeBound, -1)
                                 : b.guard_within(parts[2], 1, kRangeBound);
  }
  Value* fields[] = {b.number(parts[0]), b.number(parts[1]), b.number(parts[2])};
  return b.virtual_object({Kind::RangeIterator}, fields);
}

void step_generically(Builder& b, bool at_end = false) {
  Instr* item = b.call_generic(b.at().generic, false);
  Path ended = b.fork(b.compare(Cond::Ne, item, b.immortal(cpython::absent())));
  std::swap(b.path, ended);
  b.resume_path(b.take_path());
  if (b.alive()) b.resume(nullptr, b.at().target);
  b.go_to(b.at().target);
  b.resume_path(std::move(ended));
  b.check_error(item);
  b.push(b.object(item));
  b.resume(item, b.frame->index + 1);
  if (at_end) b.exit(Reason::Finished, b.state(ir::State::Mode::Run, {b.frame->index + 1}));
}

// One step of an iterator. Nothing changes until every part has an item and every guard has
// passed, so that an exit or the end of a `zip` finds all as it was.
class Step {
 public:
  explicit Step(Builder& b) : b_(b) {}

  // `operand` says where the profile has the class of an iterator that is an object.
  bool can_take(Value* iterator, int operand) {
    if (!iterator->shape) return can_take_object(iterator, operand);
    if (!is_virtual_iterator(iterator)) return false;
    auto fields = iterator->fields;
    auto is_int = [](const Value* value) { return value->is_number() && !value->object; };
    switch (iterator->shape->kind) {
      case Kind::RangeIterator:
        return std::ranges::all_of(fields, is_int) && !fields[2]->raw->range.contains(0);
      case Kind::SequenceIterator:
      case Kind::ReversedList: return is_sequence(b_, fields[0]->type) && is_int(fields[1]);
      case Kind::Enumerate:
        return unpacks(2) && fields[0]->shape && (!is_wrapper(fields[0]) || !b_.site().trouble) &&
               can_take(fields[0], -1) && is_int(fields[1]);
      default:
        return unpacks(std::ssize(fields) / 2) &&
               std::ranges::all_of(fields.first(fields.size() / 2), [&](Value* inner) {
                 return inner->shape && inner->shape->kind <= Kind::ReversedList &&
                        can_take(inner, -1);
               });
    }
  }

  Value* take(Value* iterator, int operand) {
    if (!iterator->shape) return take_from_object(iterator, operand);
    switch (iterator->shape->kind) {
      case Kind::RangeIterator: return take_from_range(iterator);
      case Kind::Enumerate: {
        Value* item = take(iterator->fields[0], -1);
        if (is_wrapper(iterator->fields[0])) guard_leaves(item);
        Instr* count = iterator->fields[1]->raw;
        set(iterator->fields[1], b_.number(b_.arithmetic(Op::AddChecked, count, b_.integer(1))));
        keep(iterator->fields[2], item);
        return pair(b_.number(count), item);
      }
      case Kind::Zip: {
        std::vector<Value*> items(iterator->fields.size() / 2);
        for (size_t i = 1; iterator->shape->offsets[0] && i < items.size(); i++) {
          b_.guard(Cond::Eq, has_item(iterator->fields[0]), has_item(iterator->fields[i]));
        }
        for (size_t i = 0; i < items.size(); i++) {
          zipped_ = std::span(items).first(i);
          items[i] = take(iterator->fields[i], -1);
          zipped_.reset();
          keep(iterator->fields[items.size() + i], items[i]);
        }
        return tuple_of(b_, items);
      }
      default: {
        int direction = iterator->is(Kind::ReversedList) ? -1 : 1;
        Instr* index = iterator->fields[1]->raw;
        Value* item = take_from_sequence(iterator->fields[0], index);
        set(iterator->fields[1], b_.number(b_.arithmetic(Op::Add, index, b_.integer(direction))));
        return item;
      }
    }
  }

  void finish(Value* item) {
    if (!b_.alive()) return;
    for (const auto& change : changes_) change();
    b_.finish({item}, dropped_);
  }

  // The virtual form of an iterator that can be stepped in place, and that nothing else holds.
  Value* dissolve(Value* iterator, int operand) {
    PyTypeObject* type = b_.type_of(iterator, operand);
    Instr* object = iterator->object;
    guard_sole_owner(object);
    if (type == &PyEnum_Type || type == &PyZip_Type) return dissolve_wrapper(object, type);
    auto position = [&](int offset) {
      Instr* raw = word(object, offset);
      b_.guard_within(raw, offset == layout.range_next ? -kRangeBound / 2 : 0, kRangeBound / 2);
      return raw;
    };
    if (type == &PyRangeIter_Type) {
      b_.guard(Cond::Eq, word(object, layout.range_step, 0), b_.integer(1));
      Instr* next = position(layout.range_next);
      Instr* stop = b_.arithmetic(Op::Add, next, position(layout.range_remaining));
      return b_.virtual_object({Kind::RangeIterator},
                               {{b_.number(next), b_.number(stop), b_.number(b_.integer(1))}});
    }
    Value* sequence = b_.object(held_by(object));
    b_.guard_type(sequence, sequence_behind(type));
    if (sequence->type == &PyMemoryView_Type) guard_view(b_, sequence);
    return b_.virtual_object({Kind::SequenceIterator},
                             {{sequence, b_.number(position(layout.iterator_index))}});
  }

 private:
  void guard_sole_owner(Instr* object) {
    b_.guard(Cond::Eq, b_.load(Rep::Int, {object, 0, heap::kAll, nullptr, ir::Width::I32}),
             b_.integer(1));
  }

  Instr* part(Instr* owner, int offset) { return b_.load(Rep::Object, {owner, offset}); }

  std::array<Instr*, 2> zipped(Instr* zip) {
    Instr* iterators = part(zip, layout.zip_iterators);
    b_.guard(Cond::Eq, word(iterators, layout.size, 0), b_.integer(2));
    return {part(iterators, layout.tuple_items), part(iterators, layout.tuple_items + 8)};
  }

  Instr* held_by(Instr* iterator) {
    Instr* held = b_.load(Rep::Object, {iterator, layout.iterator_sequence, kSequence});
    b_.guard(Cond::Ne, held, b_.null());
    return held;
  }

  PyTypeObject* sequence_behind(PyTypeObject* type) const {
    if (PyTypeObject* buffer = buffer_behind(type)) return buffer;
    return type == &PyListIter_Type    ? &PyList_Type
           : type == &PyTupleIter_Type ? &PyTuple_Type
                                       : &PyUnicode_Type;
  }

  Value* dissolve_wrapper(Instr* object, const PyTypeObject* type) {
    bool zip = type == &PyZip_Type;
    Instr* reused = part(object, zip ? layout.zip_result : layout.enumerate_result);
    guard_sole_owner(reused);
    auto kept = [&](int index) {
      return b_.object(b_.load(Rep::Object, {reused, layout.tuple_items + 8 * index, kPosition}));
    };
    if (zip) {
      bool strict = b_.site().has(jit::kStrict);
      b_.guard(
          Cond::Eq,
          b_.load(Rep::Int, {object, layout.zip_is_strict, kPosition, nullptr, ir::Width::I32}),
          b_.integer(strict));
      auto [first, second] = zipped(object);
      return b_.virtual_object(
          {Kind::Zip, nullptr, {strict}},
          {{dissolve(b_.object(first), 1), dissolve(b_.object(second), 2), kept(0), kept(1)}});
    }
    Instr* count = word(object, layout.enumerate_index);
    b_.guard_within(count, -kRangeBound, kRangeBound);
    Value* inner = dissolve(b_.object(part(object, layout.enumerate_iterator)), 1);
    return b_.virtual_object({Kind::Enumerate}, {{inner, b_.number(count), kept(1)}});
  }

  // These iterators reuse their tuple if nobody keeps it, which is sure if it is unpacked at once.
  bool unpacks(int64_t count) const {
    const Instruction& next = b_.frame->unit.bytecode.instructions[b_.frame->index + 1];
    return next.opcode == Opcode::Unpack && next.arg == count;
  }

  Value* pair(Value* first, Value* second) {
    Value* items[] = {first, second};
    return tuple_of(b_, items);
  }

  void set(Value*& field, Value* value) {
    changes_.emplace_back([&field, value] { field = value; });
  }

  // The reused tuple keeps its items until the next step, which shows in when they die.
  void keep(Value*& field, Value* item) {
    dropped_.push_back(field);
    set(field, to_keep(item));
  }

  static bool is_wrapper(const Value* iterator) {
    return iterator->is(Kind::Zip) || iterator->is(Kind::Enumerate);
  }

  // While `enumerate` holds another iterator's tuple, that one reuses it only at every other step.
  // How long it keeps its items then must make no difference.
  void guard_leaves(Value* item) {
    for (Value* part : item->fields) guard_leaves(part);
    if (item->shape || item->is_number() || item->type == &PyUnicode_Type) return;
    Instr* type = b_.load(Rep::Int, {item->object, layout.type, heap::kWorld});
    Instr* flags = b_.load(Rep::Int, {type, offsetof(PyTypeObject, tp_flags), heap::kWorld});
    b_.guard(Cond::Eq,
             b_.arithmetic(Op::And, flags, b_.integer(Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HEAPTYPE)),
             b_.integer(0));
  }

  Value* to_keep(Value* item) {
    return item->is_number() || item->type == &PyUnicode_Type ? b_.constant(Py_None) : item;
  }

  void keep_in_tuple(Instr* tuple, int index, Value* item) {
    changes_.emplace_back([=, this] {
      Address address{tuple, layout.tuple_items + 8 * index, kPosition};
      dropped_.push_back(replace(b_, address, b_.load(Rep::Object, address), item, -1));
    });
  }

  void go_on_while(Instr* truth) {
    if (!zipped_) return b_.go_to(b_.fork(truth), b_.at().target);
    go_on_or(truth, [&] { end_zip(*zipped_); });
  }

  // A `zip` keeps the items that it has taken, and the iterator that ends lets go of its sequence.
  // A strict one goes on to end them all.
  void end_zip(Values items) {
    Value* zip = b_.operand(0);
    while (zip->is(Kind::Enumerate)) zip = zip->fields[0];
    size_t count = zip->fields.size() / 2;
    std::vector<Value*> dropped;
    for (size_t i = 0; i < items.size(); i++) {
      dropped.push_back(
          std::exchange(zip->fields[count + i], to_keep(b_.arena.make<Value>(*items[i]))));
    }
    for (size_t i = items.size(); i < (zip->shape->offsets[0] ? count : items.size() + 1); i++) {
      auto fields = zip->fields[i]->fields;
      if (zip->fields[i]->is(Kind::RangeIterator)) continue;
      dropped.push_back(
          std::exchange(fields[0], b_.constant(Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_TUPLE))));
    }
    b_.changed();
    b_.release(dropped, {b_.at().target});
    b_.go_to(b_.at().target);
  }

  Instr* has_item(Value* iterator) {
    auto fields = iterator->fields;
    if (iterator->is(Kind::RangeIterator)) {
      return b_.compare(fields[2]->raw->range.low > 0 ? Cond::Lt : Cond::Gt, fields[0]->raw,
                        fields[1]->raw);
    }
    b_.box(fields[0]);
    return b_.compare(Cond::Below, fields[1]->raw, length_of(b_, fields[0]));
  }

  Value* take_from_range(Value* iterator) {
    Instr* next = iterator->fields[0]->raw;
    Instr* stop = iterator->fields[1]->raw;
    Instr* step = iterator->fields[2]->raw;
    bool upwards = step->range.low > 0;
    go_on_while(has_item(iterator));
    int64_t high = std::min(stop->range.high, kRangeBound);
    int64_t low = std::max(stop->range.low, -kRangeBound);
    next =
        b_.narrow(next, upwards ? ir::Range{INT64_MIN, high - 1} : ir::Range{low + 1, INT64_MAX});
    set(iterator->fields[0], b_.number(b_.arithmetic(Op::Add, next, step)));
    return b_.number(next);
  }

  Value* take_from_sequence(Value* sequence, Instr*& index) {
    b_.box(sequence);
    Instr* length = length_of(b_, sequence);
    go_on_while(b_.compare(Cond::Below, index, length));
    index = b_.narrow(index, {0, length->range.high});
    return item_of(b_, sequence, index);
  }

  // The class of what an iterator over a buffer holds.
  PyTypeObject* buffer_behind(PyTypeObject* type) const {
    if (type == &PyBytesIter_Type) return &PyBytes_Type;
    if (type == &PyByteArrayIter_Type) return &PyByteArray_Type;
    Value unknown;
    PyTypeObject* buffer =
        type && cpython::iterates_numbers(type) ? b_.expected_type(&unknown, 3) : nullptr;
    return element_of(b_, buffer) ? buffer : nullptr;
  }

  bool steps_in_place(PyTypeObject* type) const {
    return buffer_behind(type) || type == &PyListIter_Type || type == &PyTupleIter_Type ||
           type == &PyRangeIter_Type || type == found.ascii_iterator;
  }

  bool can_take_object(Value* iterator, int operand) {
    PyTypeObject* type = b_.expected_type(iterator, operand);
    if (b_.site().trouble) return false;
    Value unknown;
    auto inner = [&](int place) { return steps_in_place(b_.expected_type(&unknown, place)); };
    if (type == &PyEnum_Type) return unpacks(2) && inner(1);
    if (type != &PyZip_Type) return steps_in_place(type);
    return unpacks(2) && inner(1) && inner(2);
  }

  Instr* word(Instr* object, int offset, ir::Heap heap = kPosition) {
    return b_.load(Rep::Int, {object, offset, heap});
  }

  void set_word(Instr* object, int offset, Instr* value) {
    changes_.emplace_back([=, this] { b_.store({object, offset, kPosition}, value); });
  }

  // At its end an iterator lets go of its sequence. Within a wrapper, more may have to happen.
  void end(Instr* object, Instr* sequence, PyTypeObject* type) {
    if (object != b_.operand(0)->object) return step_generically(b_, true);
    if (buffer_behind(type)) return step_generically(b_, true);
    if (type == &PyListIter_Type)
      b_.store({object, layout.iterator_index, kPosition}, b_.integer(-1));
    b_.store({object, layout.iterator_sequence, kSequence}, b_.null());
    b_.emit(Op::Adopt, Rep::None, {sequence});
    Value* dropped = b_.object(sequence);
    b_.release({&dropped, 1}, {b_.at().target});
    b_.go_to(b_.at().target);
  }

  template <class End>
  void go_on_or(Instr* truth, End&& end) {
    Path ended = b_.fork(truth);
    std::swap(b_.path, ended);
    b_.resume_path(b_.take_path());
    if (b_.alive()) end();
    b_.resume_path(std::move(ended));
  }

  Value* take_from_object(Value* iterator, int operand) {
    PyTypeObject* type = b_.type_of(iterator, operand);
    Instr* object = iterator->object;
    if (type == &PyEnum_Type || type == &PyZip_Type) return take_from_wrapper(object, type);
    if (type == &PyRangeIter_Type) {
      Instr* remaining = word(object, layout.range_remaining);
      go_on_or(b_.compare(Cond::Gt, remaining, b_.integer(0)), [&] {
        object == b_.operand(0)->object ? b_.go_to(b_.at().target) : step_generically(b_, true);
      });
      Instr* next = word(object, layout.range_next);
      set_word(object, layout.range_remaining, b_.arithmetic(Op::Sub, remaining, b_.integer(1)));
      set_word(object, layout.range_next,
               b_.arithmetic(Op::Add, next, word(object, layout.range_step, 0)));
      return b_.number(next);
    }
    Instr* held = held_by(object);
    // The class of an iterator allows for subclasses of its sequence, which are laid out alike.
    auto* sequence = b_.arena.make<Value>(Value{.object = held, .type = sequence_behind(type)});
    if (PyTypeObject* buffer = buffer_behind(type))
      b_.guard_type(sequence = b_.object(held), buffer);
    Instr* index = word(object, layout.iterator_index);
    go_on_or(b_.compare(Cond::Below, index, length_of(b_, sequence)),
             [&] { end(object, held, type); });
    Value* item = item_of(b_, sequence, index);
    set_word(object, layout.iterator_index, b_.arithmetic(Op::Add, index, b_.integer(1)));
    return item;
  }

  Value* take_from_wrapper(Instr* object, const PyTypeObject* type) {
    bool zip = type == &PyZip_Type;
    Instr* reused = part(object, zip ? layout.zip_result : layout.enumerate_result);
    Value* items[2];
    if (zip) {
      // Two names for one iterator would step it twice.
      std::array<Instr*, 2> inner = zipped(object);
      b_.guard(Cond::Ne, inner[0], inner[1]);
      for (int i = 0; i < 2; i++) items[i] = take_from_object(b_.object(inner[i]), i + 1);
    } else {
      Instr* count = word(object, layout.enumerate_index);
      set_word(object, layout.enumerate_index, b_.arithmetic(Op::AddChecked, count, b_.integer(1)));
      items[0] = b_.number(count);
      items[1] = take_from_object(b_.object(part(object, layout.enumerate_iterator)), 1);
    }
    guard_sole_owner(reused);
    // The collector may have stopped looking at a tuple of atoms.
    changes_.emplace_back([=, this] { track(b_, reused); });
    for (int i = !zip; i < 2; i++) keep_in_tuple(reused, i, items[i]);
    return pair(items[0], items[1]);
  }

  Builder& b_;
  std::vector<std::function<void()>> changes_;
  std::vector<Value*> dropped_;
  std::optional<Values> zipped_;  // within a `zip`, the items of this step so far
};

bool step_dict(Builder& b, PyTypeObject* type) {
  const Instruction& next = b.frame->unit.bytecode.instructions[b.frame->index + 1];
  bool items = type == &PyDictIterItem_Type;
  if (items ? next.opcode != Opcode::Unpack
            : type != &PyDictIterKey_Type && type != &PyDictIterValue_Type) {
    return false;
  }
  b.type_of(b.operand(0), 0);
  Instr* entry = b.call(kDictStep, {b.operand(0)->object});
  b.guard(Cond::Ne, entry, b.integer(cpython::kDeclined));
  b.go_to(b.fork(b.compare(Cond::Ne, entry, b.integer(cpython::kMissing))), b.at().target);
  Value* parts[] = {b.object(b.load(Rep::Object, {entry, 0, heap::kTableShape})),
                    value_at(b, b.arithmetic(Op::Add, entry, b.integer(8)))};
  b.push(items ? tuple_of(b, parts) : parts[type == &PyDictIterValue_Type]);
  return true;
}

bool step_quietly(Builder& b, PyTypeObject* type) {
  if (!cpython::steps_quietly(type) && type != &PySetIter_Type) return false;
  b.type_of(b.operand(0), 0);
  Instr* item = b.call(type == &PySetIter_Type ? kSetStep : kStep, {b.operand(0)->object});
  b.guard(Cond::Ne, item, b.null());
  b.go_to(b.fork(b.compare(Cond::Ne, item, b.immortal(cpython::absent()))), b.at().target);
  b.push(b.object(item));
  return true;
}

}  // namespace

Value* iterator_over(Builder& b, Value* iterable, int operand) {
  if (is_virtual_iterator(iterable)) return iterable;
  PyTypeObject* type = b.type_of(iterable, operand);
  if (!type || b.site().trouble) return nullptr;
  if (type == &PyRange_Type) return range_iterator(b, iterable);
  if (!is_sequence(b, type) && !cpython::is_array_type(type)) return nullptr;
  if (type == &PyMemoryView_Type) guard_view(b, iterable);
  Value* fields[] = {iterable, b.number(b.integer(0))};
  return b.virtual_object({Kind::SequenceIterator}, fields);
}

// Every exit has to make it again, which only a loop with no others in it is likely to repay.
void take_over_iterator(Builder& b) {
  const jit::Flow& flow = b.frame->unit.flow;
  Step step(b);
  if (!flow.loops[flow.blocks[flow.block_of[b.frame->index]].loop].innermost ||
      b.frame->unit.bytecode.is_generator || b.site().has(jit::kPinned) ||
      !step.can_take(b.operand(0), 0)) {
    return;
  }
  Value* iterator = step.dissolve(b.operand(0), 0);
  // All that it holds lives on, so its death cannot be seen.
  b.call(kDiscard, {b.replace_operand(0, iterator)->object});
}

bool lower_get_iterator(Builder& b) {
  Value* iterator = iterator_over(b, b.top(), 0);
  PyTypeObject* type = b.top()->type;
  if (!iterator && type && type->tp_iter == PyObject_SelfIter && type->tp_iternext &&
      PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE)) {
    return true;
  }
  bool table = is_dict(type) || is_set(type) || type == &PyDictKeys_Type ||
               type == &PyDictValues_Type || type == &PyDictItems_Type;
  if (!iterator && table && !b.site().trouble) iterator = b.quietly(nullptr);
  if (iterator) b.finish({iterator});
  // What a generator function gives needs no check that it is an iterator.
  PyObject* method =
      type && !iterator ? cpython::lookup_in_class(type, KTJIT_NAME("__iter__")) : nullptr;
  return iterator || (method && PyFunction_Check(method) &&
                      as<PyCodeObject>(PyFunction_GET_CODE(method))->co_flags & CO_GENERATOR &&
                      invoke_special(b, KTJIT_NAME("__iter__"), {b.top()}, ir::Continuation::Push));
}

// An iterator lets go of its sequence in its last step, so that is where a finalizer must find the
// frame. A reversed one does not, and where a cursor stands for the iterator, there is none.
void lower_loop_end(Builder& b) {
  Value* iterator = b.operand(0);
  bool is_indexed = b.at().pops > 1 && iterator->is(Kind::SequenceIterator);
  bool is_shared = iterator->shape && b.shares_virtual(iterator, b.path.slots.size() - b.at().pops);
  while (iterator->is(Kind::Enumerate)) iterator = iterator->fields[0];
  if (iterator->is(Kind::SequenceIterator) && !is_indexed && !is_shared &&
      is_list_or_tuple(iterator->fields[0]->type)) {
    Value* none = b.constant(Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_TUPLE));
    Value* sequence = std::exchange(iterator->fields[0], none);
    int pop = std::exchange(b.frame->index, b.at().arg);
    b.changed();
    b.release({&sequence, 1}, {pop});
    b.frame->index = pop;
    b.changed();
  }
  b.finish({});
}

void lower_for(Builder& b) {
  Value* iterator = b.operand(0);
  if (fuse_into_loop(b)) return;
  if (b.expected_type(iterator, 0) == &PyGen_Type) {
    return resume_generator(b, [](Builder& same) { step_generically(same); });
  }
  // The end leaves a mark on an iterator, which matters if it has another owner. A generator
  // expression has its iterator in a local too, which it never reads again.
  bool hidden = b.frame->fusion && b.path.slots[b.frame->local(0)].value == iterator &&
                cpython::text_of(cpython::local_name(b.frame->unit.code, 0)) == ".0";
  if (hidden) b.path.slots[b.frame->local(0)] = {b.absent()};
  bool shared = iterator->shape && b.shares_virtual(iterator, b.path.slots.size() - b.at().reads);
  Step step(b);
  if (iterator->shape && (shared || b.site().trouble > 1 || !step.can_take(iterator, 0)))
    b.box(iterator);
  if (step.can_take(iterator, 0)) return step.finish(step.take(iterator, 0));
  if (split_by_class(b, b.at().cursor, 0, b.frame->index)) return;
  PyTypeObject* type = b.site().trouble ? nullptr : b.expected_type(iterator, 0);
  if (!step_dict(b, type) && !step_quietly(b, type)) step_generically(b);
}

}  // namespace ktjit::frontend
