// The items of ctypes arrays and pointers, the fields of structures, and simple values.
#include "jit/frontend/foreign/ctypes.h"

namespace ktjit::frontend {
namespace {

using cpython::CData;
using cpython::CType;
using ir::Width;
using Kind = CType::Kind;

// Where a value of some class lies within an object.
struct Place {
  Value* whole;
  PyTypeObject* type;
  Instr* memory;
  int offset = 0;
  Instr* index = nullptr;  // of an item
  int field = 0;
};

bool has_fields(const Value* data) {
  return data->is(Shape::Kind::CPart) && data->fields[1]->is_number();
}

// Only foreign code resizes an object or gives it another class.
Instr* header_word(Builder& b, Value* data, int offset) {
  return b.load(Rep::Int, {b.box(data), offset, heap::kWorld});
}

Instr* memory_of(Builder& b, Value* data) {
  return has_fields(data) ? data->fields[1]->raw : header_word(b, data, offsetof(CData, memory));
}

Address address_of(const Place& place, Width width) {
  return {place.memory, place.offset, heap::kBuffers, place.index, width, true};
}

Value* load_simple(Builder& b, char code, const Place& place) {
  if (code == '?') {
    Instr* byte = b.load(Rep::Int, address_of(place, Width::U8));
    b.guard_within(byte, 0, 1);
    return b.boolean(byte);
  }
  const Element* element = element_coded(code);
  return element ? load_element(b, *element, address_of(place, element->width)) : nullptr;
}

// Numbers keep nothing alive, so `_objects` stays as it is.
bool store_simple(Builder& b, char code, const Place& place, Value* value) {
  Instr* raw = raw_c_value(b, code, value, 0);
  if (!raw) return false;
  b.store(address_of(place, code == '?' ? Width::U8 : element_coded(code)->width), raw);
  b.finish({});
  return true;
}

// An array or a structure within another is a virtual object that shares its memory.
Value* load_part(Builder& b, const CType& kind, const Place& place) {
  if (!kind.is_final || kind.kind == Kind::Function || !depend_on_quiet_life(b, place.type))
    return nullptr;
  Instr* offset = place.index ? b.arithmetic(Op::Mul, place.index, b.integer(kind.size))
                              : b.integer(place.offset);
  Value* fields[] = {place.whole, b.number(b.arithmetic(Op::Add, place.memory, offset)),
                     b.number(place.index ? place.index : b.integer(place.field))};
  // A walk along a linked list would nest them without end.
  constexpr size_t kMaxSize = 16;
  if (b.size_of(place.whole) > kMaxSize) b.box(place.whole);
  return b.virtual_object({Shape::Kind::CPart, place.type}, fields);
}

bool give(Builder& b, Value* value) {
  if (value) b.at().pushes == 2 ? b.finish({value, b.absent()}) : b.finish({value});
  return value;
}

bool load_from(Builder& b, const Place& place) {
  CType kind = rely_on_c_type(b, place.type);
  if (kind.kind == Kind::Other) return false;
  return give(b, kind.unwraps ? load_simple(b, kind.code, place) : load_part(b, kind, place));
}

bool store_at(Builder& b, const Place& place, Value* value) {
  return store_simple(b, rely_on_c_type(b, place.type).code, place, value);
}

// An assignment to `__class__` leaves an array with the length of its former class.
Instr* guard_length(Builder& b, Value* array, const CType& kind) {
  Instr* length = b.integer(kind.length);
  if (!array->shape) b.guard(Cond::Eq, header_word(b, array, offsetof(CData, length)), length);
  return length;
}

std::optional<Place> item_place(Builder& b, Value* container, Value* key, int operand,
                                PyObject* method) {
  CType kind = rely_on_c_type(b, container->type);
  if (!kind.item || !inherits(b, container->type, kind.root, method)) return std::nullopt;
  Instr* index = subscript_operand(b, key, operand);
  if (!index) return std::nullopt;
  Instr* memory = memory_of(b, container);
  if (kind.kind == Kind::Array) {
    index = index_within(b, index, guard_length(b, container, kind));
  } else {
    memory = b.load(Rep::Int, address_of({container, nullptr, memory}, Width::Word));
    b.guard(Cond::Ne, memory, b.integer(0));
    b.unchecked_accesses++;
  }
  return Place{container, kind.item, memory, 0, index};
}

// The descriptor that the instruction's name leads to, for a class of ctypes.
PyObject* rely_on_descriptor(Builder& b, PyTypeObject* type, bool stores) {
  bool plain = stores ? type->tp_setattro == PyObject_GenericSetAttr &&
                            b.depend_on_lookup(type, KTJIT_NAME("__setattr__"))
                      : type->tp_getattro == PyObject_GenericGetAttr &&
                            b.depend_on_lookup(type, KTJIT_NAME("__getattribute__"));
  return plain && b.depend_on_lookup(type, b.at().object)
             ? cpython::lookup_in_class(type, b.at().object)
             : nullptr;
}

bool access_attribute(Builder& b, Value* owner, Value* stored) {
  CType kind = rely_on_c_type(b, owner->type);
  PyObject* descriptor = kind.root ? rely_on_descriptor(b, owner->type, stored) : nullptr;
  if (!descriptor) return false;
  if (std::optional<cpython::CField> field = cpython::c_field_of(descriptor)) {
    Place place{owner, field->type, memory_of(b, owner), field->offset, nullptr, field->index};
    return stored ? store_at(b, place, stored) : load_from(b, place);
  }
  if (!kind.code || descriptor != cpython::lookup_in_class(kind.root, KTJIT_NAME("value")))
    return false;
  return stored ? store_simple(b, kind.code, {owner, nullptr, memory_of(b, owner)}, stored)
                : give(b, c_value_of(b, owner, kind));
}

}  // namespace

CType rely_on_c_type(Builder& b, PyTypeObject* type) {
  CType kind = cpython::c_type_of(type);
  // A pointer class can be given another item, which then shows in its dict.
  bool reliable = kind.root && b.depend_on_class(type) &&
                  (kind.kind != Kind::Pointer || b.depend_on_lookup(type, KTJIT_NAME("_type_")));
  return reliable ? kind : CType{};
}

bool depend_on_quiet_life(Builder& b, PyTypeObject* type) {
  return !type->tp_finalize && !type->tp_del && b.depend_on_instances(type) &&
         b.depend_on_lookup(type, KTJIT_NAME("__del__"));
}

Instr* raw_c_value(Builder& b, char code, Value* value, int operand) {
  const Element* element = element_coded(code);
  if (code == '?') {
    Instr* raw = index_operand(b, value, operand);
    return raw ? b.compare(Cond::Ne, raw, b.integer(0)) : nullptr;
  }
  return element ? raw_element(b, {code, element->rep, element->width}, value, operand) : nullptr;
}

Value* c_value_of(Builder& b, Value* simple, const CType& kind) {
  // Some releases take the size of a resized object for a number of bits.
  if (!simple->shape) {
    b.guard(Cond::Eq, header_word(b, simple, offsetof(CData, size)), b.integer(kind.size));
  }
  return load_simple(b, kind.code, {simple, nullptr, memory_of(b, simple)});
}

Instr* length_of_c_array(Builder& b, Value* array) {
  CType kind = rely_on_c_type(b, array->type);
  bool plain = kind.kind == Kind::Array && !b.site().trouble &&
               inherits(b, array->type, kind.root, KTJIT_NAME("__len__"));
  return plain ? guard_length(b, array, kind) : nullptr;
}

bool load_c_item(Builder& b, Value* container, Value* key) {
  std::optional<Place> place = item_place(b, container, key, 1, KTJIT_NAME("__getitem__"));
  return place && load_from(b, *place);
}

bool store_c_item(Builder& b, Value* container, Value* key, Value* value) {
  std::optional<Place> place = item_place(b, container, key, 2, KTJIT_NAME("__setitem__"));
  return place && store_at(b, *place, value);
}

bool load_c_attribute(Builder& b, Value* owner) { return access_attribute(b, owner, nullptr); }

bool store_c_attribute(Builder& b, Value* owner, Value* value) {
  return access_attribute(b, owner, value);
}

}  // namespace ktjit::frontend
