// Lists, tuples, strings and buffers: building, indexing, slicing and unpacking.
#include "cpython/objects/sequences.h"
#include "cpython/objects/text.h"

#include "cpython/objects/attributes.h"

#include "jit/frontend/foreign/ctypes.h"
#include "jit/frontend/foreign/numpy.h"
#include "jit/frontend/lowering.h"

namespace ktjit::frontend {
namespace {

using ir::Continuation;
using ir::Width;
using Kind = Shape::Kind;

constexpr size_t kMaxKnownItems = 32;
constexpr int64_t kMaxLength = int64_t{1} << 56;
constexpr ir::Heap kLists = heap::kListShape | heap::kListItems;

const ir::Helper kSlice = helper<cpython::slice_of>({.name = "slice_of", .traits = ir::kOwned});
const ir::Helper kAssignSlice = helper<cpython::assign_slice>(
    {.name = "assign_slice", .traits = ir::kWrites | ir::kFrees, .heap = kLists});
const ir::Helper kCopy = helper<cpython::copy_of>({.name = "copy_of", .traits = ir::kOwned});
const ir::Helper kCharacterAt =
    helper<cpython::character_at>({.name = "character_at", .traits = ir::kOwned});

const ir::Helper kIndexOf = helper<cpython::index_of>(
    {.name = "index_of", .traits = ir::kValue, .heap = kLists | heap::kWorld});

Instr* checked_index(Builder& b, Value* sequence, Instr* index) {
  return index_within(b, index, length_of(b, sequence));
}

struct Bounds {
  Instr* start;
  Instr* stop;
  Instr* step;
};

std::optional<Bounds> bounds_of(Builder& b, Values parts, int first_operand) {
  Instr* raw[3] = {nullptr, nullptr, b.integer(cpython::kOpenBound)};
  for (size_t i = 0; i < parts.size(); i++) {
    int operand = first_operand < 0 ? -1 : first_operand + static_cast<int>(i);
    if (operand >= 0) b.type_of(parts[i], operand);
    if (parts[i]->constant == Py_None) {
      raw[i] = b.integer(cpython::kOpenBound);
      continue;
    }
    if (!(raw[i] = index_operand(b, parts[i], operand))) return std::nullopt;
    b.guard(Cond::Ne, raw[i], b.integer(cpython::kOpenBound));
  }
  return Bounds{raw[0], raw[1], raw[2]};
}

std::optional<Bounds> bounds_of_slice(Builder& b, Value* slice) {
  if (slice->is(Kind::Slice)) return bounds_of(b, slice->fields, -1);
  if (!slice->constant || !PySlice_Check(slice->constant)) return std::nullopt;
  const auto* known = as<PySliceObject>(slice->constant);
  Value* parts[] = {b.constant(known->start), b.constant(known->stop), b.constant(known->step)};
  return bounds_of(b, parts, -1);
}

bool load_slice(Builder& b, Value* sequence, std::optional<Bounds> bounds) {
  PyTypeObject* type = sequence->type;
  bool sliceable = type == &PyList_Type || type == &PyTuple_Type || type == &PyUnicode_Type ||
                   type == &PyBytes_Type || type == &PyByteArray_Type ||
                   type == &PyMemoryView_Type || cpython::is_array_type(type);
  if (!sliceable || !bounds || b.site().trouble) return false;
  Instr* part = b.call(kSlice, {b.box(sequence), bounds->start, bounds->stop, bounds->step});
  b.guard(Cond::Ne, part, b.null());
  b.finish({b.object(part, type)});
  return true;
}

bool store_slice(Builder& b, Value* list, std::optional<Bounds> bounds) {
  Value* source = b.operand(0);
  if (list->type != &PyList_Type || !bounds || !bounds->step->is_const(cpython::kOpenBound) ||
      b.site().trouble || b.site().has(jit::kLoud) || b.type_of(source, 0) != &PyList_Type) {
    return false;
  }
  Instr* target = b.box(list);
  Instr* status = b.call(kAssignSlice, {target, bounds->start, bounds->stop, b.box(source)});
  b.guard(Cond::Ge, status, b.integer(0));
  std::vector<Value*> dropped = b.pop(b.at().pops);
  if (!b.at().forward_release) std::ranges::reverse(dropped);
  Sequel sequel{b.frame->index + 1};
  b.guard_that(b.compare(Cond::Eq, status, b.integer(0)), Reason::Loud,
               b.state(ir::State::Mode::Run, sequel, b.dying(dropped)));
  b.release(dropped, sequel);
  return true;
}

// A subclass of tuple that leaves this method alone, as a named tuple does.
bool acts_as_tuple(Builder& b, PyTypeObject* type, PyObject* method) {
  return inherits(b, type, &PyTuple_Type, method);
}

bool extend_virtual_list(Builder& b, Value* list, Values more) {
  if (!list->is(Kind::List) || list->fields.size() + more.size() > kMaxKnownItems) return false;
  std::vector<Value*> items(list->fields.begin(), list->fields.end());
  items.insert(items.end(), more.begin(), more.end());
  list->fields = b.arena.copy<Value*>(items);
  b.finish({});
  return true;
}

bool has_name_keys(Values fields) {
  for (size_t i = 0; i < fields.size(); i += 2) {
    PyObject* key = fields[i]->constant;
    if (!key || !PyUnicode_CheckExact(key) || !PyUnicode_CHECK_INTERNED(key)) return false;
    for (size_t earlier = 0; earlier < i; earlier += 2) {
      if (fields[earlier]->constant == key) return false;
    }
  }
  return true;
}

bool merge_virtual_dict(Builder& b, Value* dict, Value* update) {
  if (!dict->is(Kind::Dict)) return false;
  if (!update->shape) {
    if (b.site().has(jit::kOldFilled) || b.site().trouble || b.type_of(update, 0) != &PyDict_Type) {
      return false;
    }
    b.guard(Cond::Eq, length_of(b, update), b.integer(0));
  }
  std::vector<Value*> fields(dict->fields.begin(), dict->fields.end());
  fields.insert(fields.end(), update->fields.begin(), update->fields.end());
  if (update->type != &PyDict_Type || !has_name_keys(fields)) return false;
  dict->fields = b.arena.copy<Value*>(fields);
  b.finish({});
  return true;
}

bool build(Builder& b, const Shape& shape) {
  std::vector<Value*> fields;
  for (int i = 0; i < b.at().pops; i++) fields.push_back(b.operand(i));
  if (shape.kind == Kind::Dict && b.at().second > 0) {
    std::optional<std::vector<Value*>> keys = known_items(b, b.top());
    if (!keys || std::ssize(*keys) != b.at().arg) return false;
    fields.clear();
    for (int i = 0; i < b.at().arg; i++) fields.insert(fields.end(), {(*keys)[i], b.operand(i)});
  }
  if (shape.kind == Kind::Dict && (fields.size() > kMaxKnownItems || !has_name_keys(fields))) {
    return false;
  }
  if (shape.kind == Kind::Slice) {
    for (int i = 0; i < b.at().pops; i++) b.type_of(fields[i], i);
    fields.resize(3, b.constant(Py_None));
  }
  Value* built = b.virtual_object(shape, fields);
  b.pop(b.at().pops);
  b.push(built);
  // Every exit would have to list all that a large or deeply nested one holds.
  if (b.size_of(built) > kMaxKnownItems) b.box(built);
  return true;
}

}  // namespace

bool is_sequence(Builder& b, PyTypeObject* type) {
  return type == &PyList_Type || type == &PyTuple_Type || type == &PyUnicode_Type ||
         element_of(b, type);
}

bool inherits(Builder& b, PyTypeObject* type, PyTypeObject* base, PyObject* method) {
  return type == base ||
         (type && PyType_IsSubtype(type, base) &&
          cpython::lookup_in_class(type, method) == cpython::lookup_in_class(base, method) &&
          b.depend_on_lookup(type, method));
}

// No method of a class derived from int has a say in this.
Instr* subscript_operand(Builder& b, Value* key, int operand) {
  b.type_of(key, operand);
  return index_operand(b, as_plain_int(b, as_number(b, key), {}), operand);
}

Instr* index_within(Builder& b, Instr* index, Instr* length) {
  if (index->range.high < 0) {
    index = b.arithmetic(Op::Add, index, length);
  } else if (index->range.low < 0 && b.site().has(jit::kNegative)) {
    Instr* sign = b.arithmetic(Op::Sar, index, b.integer(63));
    index = b.arithmetic(Op::Add, index, b.arithmetic(Op::And, sign, length));
  }
  b.guard(Cond::Below, index, length);
  return index;
}

Instr* size_of(Builder& b, Value* container) {
  for (auto* measure : {length_of, length_of_c_array, length_of_ndarray}) {
    if (Instr* length = measure(b, container)) return length;
  }
  Instr* length = evaluate_special(b, KTJIT_NAME("__len__"), {container}, &PyLong_Type);
  if (length) b.guard_within(length, 0, INT64_MAX);
  return length;
}

Instr* index_in(Builder& b, Value* sequence, Value* item) {
  Instr* container = b.box(sequence);
  Instr* index = b.call(kIndexOf, {container, b.box(item)});
  b.guard_within(index, 0, INT64_MAX);
  return index;
}

Instr* length_of(Builder& b, Value* container) {
  PyTypeObject* type = container->type;
  if (!type) return nullptr;
  if (type == &PyMemoryView_Type) {
    return b.site().trouble ? nullptr : b.narrow(length_of_view(b, container), {0, kMaxLength});
  }
  bool tuple = acts_as_tuple(b, type, KTJIT_NAME("__len__"));
  if (container->shape && (tuple || type == &PyList_Type)) {
    return b.integer(std::ssize(container->fields));
  }
  if (container->is(Kind::Dict)) return b.integer(std::ssize(container->fields) / 2);
  bool fixed = tuple || type == &PyUnicode_Type || type == &PyBytes_Type;
  if (fixed && container->constant) return b.integer(PyObject_Length(container->constant));
  Address address{container->object, layout.size, fixed ? 0 : heap::kListShape};
  bool dict = acts_as_dict(b, type, KTJIT_NAME("__len__"));
  if (dict || is_set(type) || cpython::is_deque_type(type)) {
    address.offset = dict ? layout.dict_size : is_set(type) ? layout.set_size : layout.size;
    address.heap = heap::kTableShape;
  } else if (!fixed && !inherits(b, type, &PyList_Type, KTJIT_NAME("__len__")) &&
             type != &PyByteArray_Type && !cpython::is_array_type(type)) {
    return nullptr;
  }
  Instr* length = b.load(Rep::Int, address);
  length->range = {0, kMaxLength};
  return length;
}

Address list_item(Builder& b, Value* list, Instr* index) {
  Instr* items = b.load(Rep::Int, {b.box(list), layout.list_items, heap::kListShape});
  return {items, 0, heap::kListItems, index};
}

Value* item_of(Builder& b, Value* sequence, Instr* index) {
  PyTypeObject* type = sequence->type;
  bool tuple = PyType_HasFeature(type, Py_TPFLAGS_TUPLE_SUBCLASS);
  if (index->is_const() && index->imm >= 0) {
    if (sequence->shape && index->imm < std::ssize(sequence->fields))
      return sequence->fields[index->imm];
    if (tuple && sequence->constant && index->imm < Py_SIZE(sequence->constant)) {
      return b.constant(PyTuple_GET_ITEM(sequence->constant, index->imm));
    }
  }
  Instr* object = b.box(sequence);
  if (tuple) return b.object(b.load(Rep::Object, {object, layout.tuple_items, 0, index}));
  if (type == &PyList_Type) return b.object(b.load(Rep::Object, list_item(b, sequence, index)));
  if (type == &PyUnicode_Type && b.site().has(jit::kNonAscii)) {
    Instr* made = b.call(kCharacterAt, {object, index});
    b.guard(Cond::Ne, made, b.null());
    return b.object(made, type);
  }
  if (type == &PyUnicode_Type) {
    guard_ascii(b, sequence);
    return character(b, b.load(Rep::Int, {object, layout.string.ascii_data, 0, index, Width::U8}));
  }
  return element_at(b, sequence, index);
}

void append_to_list(Builder& b, Value* list, Value* item) {
  Instr* object = b.box(list);
  b.box(item);
  Instr* reserve = b.graph.make(Op::Reserve, Rep::None, {object});
  reserve->heap = heap::kListShape;
  b.exiting(reserve, Reason::Service);
  Instr* length = length_of(b, list);
  b.store(list_item(b, list, length), item->object);
  b.store({object, layout.size, heap::kListShape}, b.arithmetic(Op::Add, length, b.integer(1)));
}

Value* copy_of(Builder& b, Value* sequence, PyTypeObject* type) {
  return b.object(b.call(kCopy, {b.box(sequence), b.address(type)}), type);
}

Value* tuple_of(Builder& b, Values items) {
  return b.virtual_object({Kind::Tuple, &PyTuple_Type}, items);
}

std::optional<std::vector<Value*>> known_items(Builder& b, Value* sequence) {
  if (sequence->type != &PyTuple_Type && sequence->type != &PyList_Type) return std::nullopt;
  if (sequence->shape) return std::vector(sequence->fields.begin(), sequence->fields.end());
  PyObject* tuple = sequence->type == &PyTuple_Type ? sequence->constant : nullptr;
  if (!tuple || std::cmp_greater(Py_SIZE(tuple), kMaxKnownItems)) return std::nullopt;
  std::vector<Value*> items;
  for (int i = 0; i < Py_SIZE(tuple); i++) items.push_back(b.constant(PyTuple_GET_ITEM(tuple, i)));
  return items;
}

bool lower_subscript(Builder& b) {
  Value* container = b.operand(0);
  Value* key = b.operand(1);
  PyTypeObject* type = b.type_of(container, 0);
  if (acts_as_dict(b, type, KTJIT_NAME("__getitem__"))) return load_from_dict(b, container, key);
  if (!is_sequence(b, type) && !acts_as_tuple(b, type, KTJIT_NAME("__getitem__"))) {
    return load_c_item(b, container, key) || load_from_ndarray(b, container, key) ||
           invoke_special(b, KTJIT_NAME("__getitem__"), {container, key}, Continuation::Push);
  }
  if (key->type == &PySlice_Type) return load_slice(b, container, bounds_of_slice(b, key));
  if (!length_of(b, container)) return false;
  Instr* index = subscript_operand(b, key, 1);
  if (index) b.finish({item_of(b, container, checked_index(b, container, index))});
  return index;
}

bool lower_store_subscript(Builder& b) {
  Value* value = b.operand(0);
  Value* container = b.operand(1);
  Value* key = b.operand(2);
  PyTypeObject* type = b.type_of(container, 1);
  if (acts_as_dict(b, type, KTJIT_NAME("__setitem__")))
    return store_in_dict(b, container, key, value);
  const Element* element = type == &PyBytes_Type ? nullptr : element_of(b, type);
  if (type != &PyList_Type && !element) {
    return store_c_item(b, container, key, value) || store_in_ndarray(b, container, key, value) ||
           invoke_special(b, KTJIT_NAME("__setitem__"), {container, key, value},
                          Continuation::Discard);
  }
  if (key->type == &PySlice_Type) return store_slice(b, container, bounds_of_slice(b, key));
  Instr* index = subscript_operand(b, key, 2);
  if (!index) return false;
  if (!element) {
    b.box(container);
    Address address = list_item(b, container, checked_index(b, container, index));
    finish_store(b, replace(b, address, b.load(Rep::Object, address), value, 3));
    return true;
  }
  return store_element(b, container, checked_index(b, container, index), value);
}

bool lower_slice(Builder& b) {
  int first = b.at().reads - 3;
  Value* container = b.operand(first);
  if (!b.type_of(container, first)) return false;
  Value* parts[] = {b.operand(first + 1), b.operand(first + 2)};
  return (first ? store_slice : load_slice)(b, container, bounds_of(b, parts, first + 1));
}

bool lower_unpack(Builder& b) {
  Value* sequence = b.top();
  PyTypeObject* type = b.type_of(sequence, 0);
  bool direct = type == &PyList_Type ||
                (acts_as_tuple(b, type, KTJIT_NAME("__iter__")) && length_of(b, sequence));
  if (!direct || b.site().trouble) return false;
  b.guard(Cond::Eq, length_of(b, sequence), b.integer(b.at().arg));
  if (!b.alive()) return true;
  std::vector<Value*> items;
  for (int i = b.at().arg; i-- > 0;) items.push_back(item_of(b, sequence, b.integer(i)));
  b.pop();
  for (Value* item : items) b.push(item);
  b.release({&sequence, 1}, {b.frame->index + 1});
  return true;
}

bool lower_build(Builder& b) {
  switch (b.at().opcode) {
    case Opcode::BuildTuple: return build(b, {Kind::Tuple, &PyTuple_Type});
    case Opcode::BuildList: return build(b, {Kind::List, &PyList_Type});
    case Opcode::BuildSlice: return build(b, {Kind::Slice, &PySlice_Type});
    case Opcode::BuildMap: return build(b, {Kind::Dict, &PyDict_Type});
    case Opcode::DictMerge: return merge_virtual_dict(b, b.operand(3), b.top());
    case Opcode::ListExtend: {
      auto items = known_items(b, b.top());
      if (items && extend_virtual_list(b, b.operand(0), *items)) return true;
      if (b.site().trouble || !is_list_or_tuple(b.type_of(b.top(), 0))) return false;
      b.quietly(nullptr, kLists)->object->flags |= ir::kImmortal;
      b.finish({});
      return true;
    }
    case Opcode::ListToTuple:
      b.finish({b.top()->is(Kind::List) ? tuple_of(b, b.top()->fields)
                                        : copy_of(b, b.top(), &PyTuple_Type)});
      return true;
    case Opcode::SetAdd:
      b.learn_type(b.operand(0), &PySet_Type);
      if (!add_to_set(b, b.operand(0), b.top())) return false;
      b.finish({});
      return true;
    case Opcode::MapAdd:
      b.learn_type(b.operand(0), &PyDict_Type);
      return store_in_dict(b, b.operand(0), b.top(1), b.top());
    default:
      b.learn_type(b.operand(0), &PyList_Type);
      append_to_list(b, b.operand(0), b.top());
      b.finish({});
      return true;
  }
}

}  // namespace ktjit::frontend
