// Making, boxing, guarding and releasing values.
#include <cstring>

#include "cpython/foreign/ndarrays.h"
#include "cpython/memory/memory.h"
#include "jit/frontend/builder/builder.h"

namespace ktjit::frontend {
namespace {

using Kind = Shape::Kind;

const ir::Helper kBuild = helper<cpython::build>({.name = "build",
                                                  .traits = ir::kOwned | ir::kRemovable,
                                                  .takes = ir::Helper::kAllOperands,
                                                  .array_from = 1});
const ir::Helper kBuildContainer =
    helper<cpython::build>({.name = "build_container",
                            .traits = ir::kOwned | ir::kRemovable | ir::kKeeps,
                            .takes = ir::Helper::kAllOperands,
                            .array_from = 1});
const ir::Helper kBoxUnsigned =
    helper<cpython::box_unsigned>({.name = "box_unsigned", .traits = ir::kOwned | ir::kRemovable});
const ir::Helper kBoxIntegerScalar = helper<cpython::box_integer_scalar>(
    {.name = "box_integer_scalar", .traits = ir::kOwned | ir::kRemovable});
const ir::Helper kBoxFloatScalar = helper<cpython::box_float_scalar>(
    {.name = "box_float_scalar", .traits = ir::kOwned | ir::kRemovable});

template <auto Function>
ir::Helper making_tuple(std::string_view name, int8_t array_from = -1) {
  return helper<Function>({.name = name,
                           .traits = ir::kOwned | ir::kRemovable | ir::kKeeps,
                           .takes = ir::Helper::kAllOperands,
                           .array_from = array_from});
}
const ir::Helper kNewTuple = making_tuple<cpython::new_tuple>("new_tuple", 0);
const ir::Helper kNewPair = making_tuple<cpython::new_pair>("new_pair");
const ir::Helper kNewTriple = making_tuple<cpython::new_triple>("new_triple");

const ir::Helper kNewInstance =
    helper<cpython::new_instance>({.name = "new_instance", .traits = ir::kOwned});

// Nothing can have read the new object yet, so this is no write that anything has to mind.
void initialize(Builder& b, Instr* object, int offset, Instr* value,
                ir::Width width = ir::Width::Word) {
  Instr* store = b.graph.make(Op::Store, Rep::None, {value, object});
  store->offset = offset;
  store->width = width;
  store->traits = ir::kKeeps;
  b.emit(store);
}

// The instance comes before the containers that it holds, as it does in the interpreter. The
// collector would otherwise sort a large structure out of the order of its addresses, and be slow.
Instr* make_instance(Builder& b, const Value* value) {
  Instr* instance = b.call(kNewInstance, {b.address(value->type)});
  int values = static_cast<int>(value->type->tp_basicsize);
  std::vector<uint8_t> order;
  for (size_t i = 0; i < value->fields.size(); i++) {
    int offset = value->shape->offsets[i];
    initialize(b, instance, offset, b.box(value->fields[i]));
    if (offset > values) order.push_back((offset - values - layout.values.items) / 8);
  }
  if (order.empty()) return instance;
  // The order of the fields' first stores follows their values, in whole words.
  initialize(b, instance, values + layout.values.size, b.integer(std::ssize(order)), ir::Width::U8);
  Instr* capacity =
      b.load(Rep::Int, {instance, values + layout.values.capacity, 0, nullptr, ir::Width::U8});
  Instr* end = b.arithmetic(Op::Add, instance, b.arithmetic(Op::Shl, capacity, b.integer(3)));
  order.resize((order.size() + 7) / 8 * 8);
  for (size_t i = 0; i < order.size(); i += 8) {
    int64_t word = 0;
    std::memcpy(&word, &order[i], 8);
    initialize(b, end, values + layout.values.items + static_cast<int>(i), b.integer(word));
  }
  return instance;
}

bool is_numeric(const PyTypeObject* type) { return type == &PyLong_Type || type == &PyFloat_Type; }

// Nobody can tell when an object that holds no others and has no finalizer dies.
bool dies_unseen(const Value* value) {
  const PyTypeObject* type = value->type;
  return !value->shape &&
         (!value->object || !value->object->counted() || is_numeric(type) ||
          type == &PyUnicode_Type || type == &PyBytes_Type || type == &PyBool_Type ||
          type == Py_TYPE(Py_None) || cpython::scalar_class(type));
}

// The fields of a virtual object, in the order in which its destructor would let go of them.
std::vector<Value*> fields_by_death(const Value* value) {
  std::vector<Value*> fields(value->fields.begin(), value->fields.end());
  if (value->is(Kind::Tuple) || value->is(Kind::List)) std::ranges::reverse(fields);
  if (value->is(Kind::Generator)) {
    std::ranges::rotate(fields, fields.begin() + 1);
    if (layout.releases_backwards) std::reverse(fields.begin(), fields.end() - 1);
  }
  if (value->is(Kind::Zip)) {
    auto middle = fields.begin() + std::ssize(fields) / 2;
    std::reverse(fields.begin(), middle);
    std::reverse(middle, fields.end());
  }
  if (value->is(Kind::Instance)) {
    auto offsets = std::span(value->shape->offsets).first(fields.size());
    for (size_t i = 0; i < fields.size(); i++) {
      auto rank = std::ranges::count_if(offsets, [&](int other) { return other < offsets[i]; });
      fields[rank] = value->fields[i];
    }
  }
  return fields;
}

// Plays the counting of references among values that nothing else holds.
class Deaths {
 public:
  Deaths(uint32_t alive, uint32_t counted) : alive_(alive), counted_(counted) {}

  void count(Value* value) {
    if (value->stamp == alive_) return;
    if (std::exchange(value->stamp, counted_) == counted_) {
      value->count++;
      return;
    }
    value->count = 1;
    for (Value* field : value->fields) count(field);
  }

  void drop(Value* value) {
    if (value->stamp == alive_ || --value->count) return;
    if (!value->shape) {
      if (!dies_unseen(value)) order.push_back(value);
      return;
    }
    for (Value* field : fields_by_death(value)) drop(field);
  }

  std::vector<Value*> order;

 private:
  uint32_t alive_;
  uint32_t counted_;
};

}  // namespace

bool Value::has_identity() const {
  if (!is_number()) return true;
  return type == &PyFloat_Type ||
         (type == &PyLong_Type && !raw->range.within(found.small_int_low, found.small_int_high));
}

Value* Builder::object(Instr* instr, PyTypeObject* type) {
  auto* value = arena.make<Value>(Value{.object = instr, .type = type});
  if (type && !instr->is_const()) {
    instr->type = reinterpret_cast<int64_t>(type);
    if (!is_numeric(type)) instr->flags |= ir::kNotNumber;
  }
  return value;
}

Value* Builder::number(Instr* raw) {
  return arena.make<Value>(
      Value{.raw = raw, .type = raw->rep == Rep::Float ? &PyFloat_Type : &PyLong_Type});
}

Value* Builder::boolean(Instr* raw) {
  if (raw->is_const()) return constant(raw->imm ? Py_True : Py_False);
  return arena.make<Value>(Value{.raw = narrow(raw, {0, 1}), .type = &PyBool_Type});
}

Value* Builder::constant(PyObject* known) {
  PyTypeObject* type = Py_TYPE(known);
  if (known == cpython::absent() || !depend_on_instances(type)) type = nullptr;
  Instr* instr = nullptr;
  if (cpython::is_immortal(known)) {
    instr = immortal(known);
  } else {
    instr = emit(Op::Known, Rep::Object, {});
    instr->imm = reinterpret_cast<int64_t>(known);
  }
  Value* value = object(instr, type);
  value->constant = known;
  value->maybe_absent = value->is_absent();
  int64_t content = 0;
  if (type == &PyFloat_Type) {
    value->raw = real(PyFloat_AS_DOUBLE(known));
  } else if ((type == &PyLong_Type || type == &PyBool_Type) && cpython::int_value(known, content)) {
    value->raw = integer(content);
  }
  return value;
}

const Shape* Builder::intern(const Shape& shape) {
  auto known = std::ranges::find(assumptions.shapes, shape);
  return known != assumptions.shapes.end() ? &*known : &assumptions.shapes.emplace_back(shape);
}

Value* Builder::virtual_object(const Shape& shape, Values fields) {
  return arena.make<Value>(
      Value{.type = shape.type, .shape = intern(shape), .fields = arena.copy<Value*>(fields)});
}

Instr* Builder::box(Value* value) {
  if (value->has_object()) return value->object;
  Instr* made = nullptr;
  if (value->is(Kind::Tuple) && value->type == &PyTuple_Type && value->fields.empty()) {
    made = immortal(Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_TUPLE));
  } else if (value->is(Kind::Unsigned) && value->fields[0]->is_number()) {
    made = call(kBoxUnsigned, {value->fields[0]->raw});
  } else if (value->is(Kind::Scalar) && value->fields[0]->is_number()) {
    Instr* raw = value->fields[0]->raw;
    made = call(raw->rep == Rep::Float ? kBoxFloatScalar : kBoxIntegerScalar,
                {address(value->type), raw});
    made->flags |= ir::kNotNumber;
  } else if (value->is(Kind::Instance)) {
    made = make_instance(*this, value);
    made->flags |= ir::kNotNumber;
  } else if (value->shape) {
    bool tuple = value->is(Kind::Tuple) && value->type == &PyTuple_Type;
    std::vector<Instr*> words;
    if (!tuple) words.push_back(address(value->shape));
    for (Value* field : value->fields) words.push_back(box(field));
    bool container = value->is(Kind::List) || value->is(Kind::Tuple);
    const ir::Helper& new_tuple = words.size() == 2   ? kNewPair
                                  : words.size() == 3 ? kNewTriple
                                                      : kNewTuple;
    made = call(tuple ? new_tuple : container ? kBuildContainer : kBuild, words);
    if (value->type != &PyLong_Type) made->flags |= ir::kNotNumber;
  } else if (value->type == &PyBool_Type) {
    made = emit(Op::Select, Rep::Object, {value->raw, immortal(Py_True), immortal(Py_False)});
  } else if (value->lazy) {
    made = emit(Op::Box, Rep::Object, {value->raw, value->object});
  } else if (value->raw->is_const() && !value->has_identity()) {
    made = immortal(cpython::box_int(value->raw->imm));
  } else {
    made = emit(Op::Box, Rep::Object, {value->raw});
  }
  if (!made->is_const()) {
    made->type = reinterpret_cast<int64_t>(value->type);
    if (!value->has_identity() && !value->lazy) made->flags |= ir::kImmortal;
  }
  if (!value->type) value->raw = nullptr;
  value->object = made;
  value->lazy = value->unchanged = false;
  value->shape = nullptr;
  value->fields = {};
  changed();
  return made;
}

Instr* Builder::raw_int(Value* value) {
  if (value->is_number()) return value->raw;
  if (value->type == &PyBool_Type) {
    return value->raw = compare(Cond::Eq, value->object, immortal(Py_True));
  }
  Instr* unbox = graph.make(Op::UnboxInt, Rep::Int, {box(value)});
  if (!site().has(jit::kWideInt) && !site().trouble) {
    unbox->imm = 1;
    unbox->range = {-(1 << cpython::kDigitBits), 1 << cpython::kDigitBits};
  }
  return value->raw = exiting(unbox, Reason::Case);
}

Instr* Builder::raw_float(Value* value) {
  if (value->type != &PyFloat_Type) return emit(Op::ToFloat, Rep::Float, {raw_int(value)});
  if (!value->raw) value->raw = emit(Op::UnboxFloat, Rep::Float, {value->object});
  return value->raw;
}

PyTypeObject* Builder::expected_type(const Value* value, int operand) {
  if (value->type || value->shape || value->constant) return value->type;
  const ktree::TypeSet& types = seen(operand);
  ktree::ClassNode* node =
      types.count == 1 && !types.open ? tree.class_node(types.items[0]) : nullptr;
  return node && node->keeps_instances.holds() && site().trouble < 2 ? node->type : nullptr;
}

PyTypeObject* Builder::type_of(Value* value, int operand) {
  PyTypeObject* type = expected_type(value, operand);
  if (!type || value->type) return type;
  if (!depend_on_instances(type)) return nullptr;
  guard_type(value, type);
  return type;
}

void Builder::guard_type(Value* value, PyTypeObject* type) {
  if (value->type == type) return;
  if (value->type || value->shape) return exit(Reason::Type);
  if (value->lazy && type == (value->raw->rep == Rep::Float ? &PyFloat_Type : &PyLong_Type)) {
    Op unbox = type == &PyFloat_Type ? Op::LazyFloat : Op::UnboxInt;
    value->raw =
        exiting(graph.make(unbox, value->raw->rep, {value->object, value->raw}), Reason::Type);
  } else {
    Instr* guard = graph.make(Op::GuardType, Rep::None, {box(value)});
    guard->imm = reinterpret_cast<int64_t>(type);
    if (!is_numeric(type)) guard->flags = ir::kNotNumber;
    exiting(guard, Reason::Type);
  }
  learn_type(value, type);
}

void Builder::learn_type(Value* value, PyTypeObject* type) {
  value->type = type;
  value->maybe_absent = false;
  if (type == Py_TYPE(Py_None)) value->constant = Py_None;
}

void Builder::guard_same(Value* value, PyObject* known) {
  if (value->constant == known) return;
  guard(Cond::Eq, box(value), immortal(known), Reason::Type);
  value->constant = known;
  if (depend_on_instances(Py_TYPE(known))) learn_type(value, Py_TYPE(known));
}

std::vector<Value*> Builder::dying(Values dropped, Value* spared) {
  if (std::ranges::all_of(dropped, dies_unseen)) return {};
  uint32_t alive = new_stamp();
  for (const Slot& slot : path.slots) stamp_reachable(slot.value, alive);
  if (spared) stamp_reachable(spared, alive);
  Deaths deaths(alive, new_stamp());
  for (Value* value : dropped) deaths.count(value);
  for (Value* value : dropped) deaths.drop(value);
  return std::move(deaths.order);
}

void Builder::release(Values dropped, const Sequel& sequel) {
  if (!alive()) return;
  std::vector<Value*> doomed = dying(dropped, sequel.result);
  if (doomed.empty()) return;
  const Activation* blame = sequel.blame ? sequel.blame : frame;
  auto mode = sequel.result ? ir::State::Mode::Return : ir::State::Mode::Run;
  if (!blame->unit.sites[blame->index].has(jit::kLoud)) {
    for (size_t i = 0; i < doomed.size(); i++) {
      exiting(graph.make(Op::Release, Rep::None, {doomed[i]->object}), Reason::Loud,
              state(mode, sequel, std::span(doomed).subspan(i + 1)));
    }
    return;
  }
  std::vector<Instr*> objects;
  for (Value* value : doomed) objects.push_back(value->object);
  Instr* opening = graph.make(Op::Escape, Rep::None, objects);
  if (sequel.result) {
    box(sequel.result);
    opening->state = state(mode, sequel);
  } else {
    sync();
  }
  escape(opening);
  for (Instr* doomed_object : objects) emit(Op::Drop, Rep::None, {doomed_object});
  if (!sequel.result) resume(nullptr, sequel.next);
}

void Builder::finish(std::initializer_list<Value*> results, Values also) {
  if (!alive()) return;
  std::vector<Value*> dropped = pop(at().pops);
  if (!at().forward_release) std::ranges::reverse(dropped);
  dropped.insert(dropped.begin(), also.begin(), also.end());
  for (Value* result : results) push(result);
  release(dropped, {frame->index + 1});
}

}  // namespace ktjit::frontend
