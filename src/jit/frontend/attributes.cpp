// Attributes of instances, classes and modules.
#include "cpython/objects/attributes.h"

#include "cpython/memory/memory.h"
#include "jit/frontend/foreign/ctypes.h"
#include "jit/frontend/lowering.h"

namespace ktjit::frontend {
namespace {

using cpython::Attribute;
using ir::Continuation;
using ir::Width;
using Kind = Attribute::Kind;

constexpr size_t kMaxVirtualSize = 48;

// A store to any field, or to a dict, may be one to this instance's.
const ir::Helper kFindInInstance = helper<cpython::find_in_instance>(
    {.name = "find_in_instance", .traits = ir::kValue, .heap = heap::kAll});

const ir::Helper kPeekAttribute = helper<cpython::peek_attribute>(
    {.name = "peek_attribute", .traits = ir::kValue, .heap = heap::kAll});
const ir::Helper kPeekMethod =
    helper<cpython::peek_method>({.name = "peek_method", .traits = ir::kValue, .heap = heap::kAll});

bool depend_on_descriptor(Builder& b, const Attribute& attribute) {
  if (!attribute.descriptor) return true;
  PyTypeObject* type = Py_TYPE(attribute.descriptor);
  return b.depend_on_instances(type) &&
         b.depend_on_lookups(
             type, {KTJIT_NAME("__get__"), KTJIT_NAME("__set__"), KTJIT_NAME("__delete__")});
}

Address values_field(const Value* owner, int offset, ir::Heap heap) {
  return {owner->object, static_cast<int>(owner->type->tp_basicsize) + offset, heap, nullptr,
          Width::U8};
}

void guard_valid_values(Builder& b, const Value* owner) {
  b.guard(Cond::Ne, b.load(Rep::Int, values_field(owner, layout.values.valid, heap::kWorld)),
          b.integer(0));
}

Address field_address(const Value* owner, const Attribute& attribute) {
  return {owner->object, attribute.offset, heap::field(attribute.offset)};
}

Value** virtual_field(Value* owner, int offset) {
  auto offsets = std::span(owner->shape->offsets).first(owner->fields.size());
  auto found = std::ranges::find(offsets, offset);
  return found == offsets.end() ? nullptr : &owner->fields[found - offsets.begin()];
}

Instr* own_value(Builder& b, Value* owner, PyObject* name) {
  Instr* value = b.call(kFindInInstance, {b.box(owner), b.address(name)});
  b.guard(Cond::Ne, value, b.null());
  return value;
}

void guard_not_shadowed(Builder& b, Value* owner, PyObject* name, const Attribute& attribute) {
  if (attribute.shadow == Attribute::Shadow::Never || owner->shape) return;
  if (attribute.shadow == Attribute::Shadow::Dict || b.site().has(jit::kNoValues) ||
      b.site().trouble) {
    return b.guard(Cond::Eq, own_value(b, owner, name), b.immortal(cpython::absent()));
  }
  guard_valid_values(b, owner);
  Instr* keys =
      b.load(Rep::Int, {b.address(cpython::shared_key_count(owner->type)), 0, heap::kWorld});
  b.guard(Cond::Eq, keys, b.integer(attribute.key_count), Reason::Stale);
}

bool give(Builder& b, Value* value, Value* self = nullptr) {
  if (b.at().pushes == 2) {
    b.finish({value, self ? self : b.absent()});
  } else if (self) {
    Value* fields[] = {value, self};
    Shape shape{Shape::Kind::Method, &PyMethod_Type};
    if (value->type != &PyFunction_Type) shape = {Shape::Kind::BoundBuiltin, &PyCFunction_Type};
    b.finish({b.virtual_object(shape, fields)});
  } else {
    b.finish({value});
  }
  return true;
}

// What a class gives, where nothing of the instance's comes first.
bool give_from_class(Builder& b, const Attribute& attribute, Value* owner, PyTypeObject* type) {
  guard_wrapped_function(b, attribute);
  if (attribute.kind == Kind::Method && b.at().pushes == 1 && !PyFunction_Check(attribute.object) &&
      !cpython::binds_plainly(attribute.object, type)) {
    return false;
  }
  Value* self = attribute.kind == Kind::Method        ? owner
                : attribute.kind == Kind::ClassMethod ? b.constant(as_object(type))
                                                      : nullptr;
  return give(b, b.constant(attribute.object), self);
}

Lookup own_lookup(Builder& b, Value* owner, PyObject* name) {
  Instr* value = own_value(b, owner, name);
  return {b.object(value), b.compare(Cond::Ne, value, b.immortal(cpython::absent()))};
}

// For the kinds of attribute that the instance holds, or may.
std::optional<Lookup> look_in_instance(Builder& b, Value* owner, PyObject* name,
                                       const Attribute& attribute, bool may_lack) {
  switch (attribute.kind) {
    case Kind::Class: return Lookup{b.constant(as_object(owner->type)), b.integer(1)};
    case Kind::TupleItem: {
      Instr* length = owner->shape ? b.integer(std::ssize(owner->fields))
                                   : b.load(Rep::Int, {owner->object, layout.size});
      b.guard(Cond::Below, b.integer(attribute.index), length);
      return Lookup{item_of(b, owner, b.integer(attribute.index)), b.integer(1)};
    }
    case Kind::Missing:
      if (attribute.shadow == Attribute::Shadow::Never) return Lookup{nullptr, b.integer(0)};
      return b.site().trouble || owner->shape ? std::nullopt
                                              : std::optional(own_lookup(b, owner, name));
    case Kind::Field:
    case Kind::Slot: break;
    default: return std::nullopt;
  }
  if (owner->is(Shape::Kind::Instance)) {
    if (Value** field = virtual_field(owner, attribute.offset)) return Lookup{*field, b.integer(1)};
  }
  if (b.site().trouble || owner->shape) return std::nullopt;
  if (attribute.kind == Kind::Field) {
    if (b.site().has(jit::kNoValues)) return own_lookup(b, owner, name);
    guard_valid_values(b, owner);
  }
  Address field = field_address(owner, attribute);
  if (may_lack)
    return Lookup{nullptr, b.compare(Cond::Ne, b.load(Rep::Int, field), b.integer(0)), field};
  Instr* value = b.load(Rep::Object, field);
  b.guard(Cond::Ne, value, b.null());
  return Lookup{b.object(value), b.integer(1)};
}

// For a value in a class that some of its instances have overridden, and others have not.
bool load_with_default(Builder& b, Value* owner, PyObject* name, const Attribute& attribute) {
  bool field = attribute.kind == Kind::Field;
  if (!attribute.object || attribute.object != attribute.descriptor ||
      (!field && attribute.kind != Kind::Value))
    return false;
  if (field && owner->is(Shape::Kind::Instance) && !virtual_field(owner, attribute.offset))
    return give(b, b.constant(attribute.object));
  bool varies = field
                    ? b.site().has(jit::kOldEmpty)
                    : b.site().has(jit::kOldFilled) && attribute.shadow != Attribute::Shadow::Never;
  if (!varies || owner->shape || b.site().trouble) return false;
  Lookup found =
      field ? *look_in_instance(b, owner, name, attribute, true) : own_lookup(b, owner, name);
  b.either(
      found.present, [&] { give(b, found.take(b)); },
      [&] { give(b, b.constant(attribute.object)); });
  return true;
}

std::optional<Attribute> rely_on_attribute(Builder& b, PyTypeObject* type, PyObject* name) {
  Attribute attribute = cpython::attribute_for_load(type, name);
  bool reliable =
      attribute.kind != Kind::Other && depend_on_descriptor(b, attribute) &&
      b.depend_on_lookups(type, {name, KTJIT_NAME("__getattribute__"), KTJIT_NAME("__getattr__")});
  return reliable ? std::optional(attribute) : std::nullopt;
}

// For a site that has seen many classes, none of which ran code for it.
bool load_from_any(Builder& b, Value* owner) {
  if (b.site().has(jit::kOddKey) || b.site().trouble > 1 || !b.site().has(jit::kSeen)) return false;
  bool method = b.at().pushes == 2;
  Instr* value =
      b.call(method ? kPeekMethod : kPeekAttribute, {b.box(owner), b.address(b.at().object)});
  b.guard(Cond::Ne, value, b.null());
  return give(b, b.object(value), method ? owner : nullptr);
}

bool load_from_class(Builder& b, PyTypeObject* type) {
  PyObject* name = b.at().object;
  Attribute attribute = cpython::attribute_of_class(type, name);
  return attribute.kind != Kind::Other && b.depend_on_instances(Py_TYPE(type)) &&
         b.depend_on_lookups(Py_TYPE(type),
                             {name, KTJIT_NAME("__getattribute__"), KTJIT_NAME("__getattr__")}) &&
         b.depend_on_lookup(type, name) && depend_on_descriptor(b, attribute) &&
         give_from_class(b, attribute, nullptr, type);
}

bool load_from_module(Builder& b, Value* module) {
  if (cpython::lookup_in_class(&PyModule_Type, b.at().object)) return false;
  ktree::Namespace* space = nullptr;
  if (module->constant) {
    space = b.tree.module_node(PyModule_GetDict(module->constant));
  } else if (b.targets().count == 1 && b.targets().items[0].kind == jit::Target::Kind::Module) {
    space = b.tree.module_node(b.targets().items[0].id);
    if (space) {
      b.guard(Cond::Eq, b.load(Rep::Int, {module->object, layout.module_dict}),
              b.address(space->dict), Reason::Type);
    }
  }
  Value* value = space && b.depend(space->alive) ? read_name(b, *space, b.at().object) : nullptr;
  return value && !value->is_absent() && give(b, value);
}

bool store_in_virtual(Builder& b, Value* owner, const Attribute& attribute, Value* value,
                      std::initializer_list<Value*> results) {
  if (!owner->is(Shape::Kind::Instance) || b.reaches(value, owner) ||
      b.size_of(owner) + b.size_of(value) > kMaxVirtualSize) {
    return false;
  }
  if (Value** field = virtual_field(owner, attribute.offset)) {
    finish_store(b, std::exchange(*field, value), results);
    return true;
  }
  if (owner->fields.size() == Shape::kMaxAttributes || attribute.offset > INT16_MAX) return false;
  Shape shape = *owner->shape;
  shape.offsets[owner->fields.size()] = static_cast<int16_t>(attribute.offset);
  std::vector<Value*> fields(owner->fields.begin(), owner->fields.end());
  fields.push_back(value);
  owner->shape = b.intern(shape);
  owner->fields = b.arena.copy<Value*>(fields);
  b.finish(results);
  return true;
}

// The instance keeps the order in which its fields were first set, after their values.
void fill_empty_field(Builder& b, Value* owner, const Attribute& attribute, Value* value) {
  b.store(field_address(owner, attribute), b.box(value));
  if (attribute.kind == Kind::Slot) return;
  Address size_address = values_field(owner, layout.values.size, heap::kFieldOrder);
  Instr* size = b.load(Rep::Int, size_address);
  Instr* capacity = b.load(Rep::Int, values_field(owner, layout.values.capacity, 0));
  Address place = values_field(owner, layout.values.items, heap::kFieldOrder);
  place.index = b.arithmetic(Op::Add, b.arithmetic(Op::Shl, capacity, b.integer(3)), size);
  b.store(place, b.integer(attribute.index));
  b.store(size_address, b.arithmetic(Op::Add, size, b.integer(1)));
}

// The owner and the value are given by their places below the top, which every arm shares.
bool store_field(Builder& b, const Attribute& attribute, int owner_at, int value_at,
                 std::initializer_list<Value*> results) {
  Value* owner = b.top(owner_at);
  if (attribute.kind != Kind::Field && attribute.kind != Kind::Slot) return false;
  if (store_in_virtual(b, owner, attribute, b.top(value_at), results)) return true;
  const jit::Site& site = b.site();
  if (site.has(jit::kOwnDict | jit::kNoValues) || site.trouble > 1) return false;
  b.box(owner);
  if (attribute.kind == Kind::Field) {
    guard_valid_values(b, owner);
    b.guard(Cond::Eq, b.load(Rep::Int, {owner->object, layout.values.dict, heap::kWorld}),
            b.integer(0));
  }
  Address address = field_address(owner, attribute);
  Instr* old = b.load(Rep::Object, address);
  bool profiled = b.at().opcode == Opcode::StoreAttr;
  auto overwrite = [&] {
    finish_store(b, replace(b, address, old, b.top(value_at), profiled ? 2 : -1), results);
  };
  auto fill = [&] {
    fill_empty_field(b, b.top(owner_at), attribute, b.top(value_at));
    b.finish(results);
  };
  if (!profiled || site.has(jit::kOldEmpty) == site.has(jit::kOldFilled)) {
    b.either(b.compare(Cond::Ne, old, b.null()), overwrite, fill);
  } else if (site.has(jit::kOldFilled)) {
    b.guard(Cond::Ne, old, b.null());
    overwrite();
  } else {
    b.guard(Cond::Eq, old, b.null());
    fill();
  }
  return true;
}

}  // namespace

// A property, class method or static method can be given another function by its `__init__`.
void guard_wrapped_function(Builder& b, const Attribute& attribute) {
  if (attribute.object == attribute.descriptor) return;
  b.depend(b.tree.function_node(attribute.object).code);
  Instr* now = b.load(Rep::Int, {b.address(attribute.descriptor), attribute.offset, heap::kWorld});
  b.guard(Cond::Eq, now, b.address(attribute.object));
}

PyObject* guard_target(Builder& b, Value* value) {
  if (value->constant) return value->constant;
  const ktree::Few<jit::Target>& targets = b.targets();
  if (targets.count != 1 || targets.items[0].kind != jit::Target::Kind::Class || value->shape ||
      (value->type && !PyType_IsSubtype(value->type, &PyType_Type))) {
    return nullptr;
  }
  ktree::ClassNode* node = b.tree.class_node(targets.items[0].id);
  if (!node || !b.depend_on_class(node->type)) return nullptr;
  b.guard_same(value, as_object(node->type));
  return value->constant;
}

std::optional<Lookup> look_up_plainly(Builder& b, Value* owner, PyObject* name, bool wants_value) {
  std::optional<Attribute> attribute = rely_on_attribute(b, owner->type, name);
  if (!attribute) return std::nullopt;
  if (attribute->kind == Kind::Method && !wants_value) return Lookup{nullptr, b.integer(1)};
  if (attribute->kind == Kind::Value && attribute->object == attribute->descriptor) {
    if (wants_value) guard_not_shadowed(b, owner, name, *attribute);
    return Lookup{b.constant(attribute->object), b.integer(1)};
  }
  // Where the instance lacks it, the class or `__getattr__` may have more to say.
  bool is_last_word = (attribute->kind != Kind::Field || !attribute->descriptor) &&
                      !cpython::lookup_in_class(owner->type, KTJIT_NAME("__getattr__"));
  std::optional<Lookup> found = look_in_instance(b, owner, name, *attribute, is_last_word);
  if (found && !is_last_word) b.guard_that(std::exchange(found->present, b.integer(1)));
  return found;
}

bool load_from_instance(Builder& b, Value* owner, PyObject* name) {
  std::optional<Attribute> attribute = rely_on_attribute(b, owner->type, name);
  if (!attribute) return false;
  if (load_with_default(b, owner, name, *attribute)) return true;
  switch (attribute->kind) {
    case Kind::Property:
      if (b.at().pushes == 2) return false;
      guard_wrapped_function(b, *attribute);
      return invoke_function(b, attribute->object, {owner}, Continuation::Push);
    case Kind::Descriptor:
      if (b.at().pushes == 2) return false;
      guard_not_shadowed(b, owner, name, *attribute);
      return invoke_function(
          b, attribute->object,
          {b.constant(attribute->descriptor), owner, b.constant(as_object(owner->type))},
          Continuation::Push);
    case Kind::Value:
    case Kind::Method:
    case Kind::ClassMethod:
      guard_not_shadowed(b, owner, name, *attribute);
      return give_from_class(b, *attribute, owner, owner->type);
    default:
      std::optional<Lookup> found = look_in_instance(b, owner, name, *attribute, false);
      if (!found || found->present->is_const(0)) return false;
      b.guard_that(found->present);
      return give(b, found->value);
  }
}

bool lower_load_attribute(Builder& b) {
  Value* owner = b.top();
  PyTypeObject* expected = b.expected_type(owner, 0);
  if (expected && PyType_IsSubtype(expected, &PyType_Type)) {
    PyObject* type = guard_target(b, owner);
    return type && load_from_class(b, as<PyTypeObject>(type));
  }
  PyTypeObject* type = b.type_of(owner, 0);
  if (type == &PyModule_Type) return load_from_module(b, owner);
  if (load_c_attribute(b, owner)) return true;
  return type ? load_from_instance(b, owner, b.at().object) : load_from_any(b, owner);
}

bool lower_load_special(Builder& b) {
  PyTypeObject* type = b.type_of(b.top(), 0);
  PyObject* method = type ? cpython::lookup_in_class(type, b.at().object) : nullptr;
  return method && PyFunction_Check(method) && b.depend_on_lookup(type, b.at().object) &&
         give(b, b.constant(method), b.top());
}

bool lower_store_attribute(Builder& b) {
  Value* owner = b.top();
  PyTypeObject* type = b.type_of(owner, 1);
  if (!type) return false;
  if (store_c_attribute(b, owner, b.top(1))) return true;
  Attribute attribute = cpython::attribute_for_store(type, b.at().object);
  if (attribute.kind == Kind::Other || !depend_on_descriptor(b, attribute) ||
      !b.depend_on_lookups(type, {b.at().object, KTJIT_NAME("__setattr__")})) {
    return false;
  }
  if (attribute.kind != Kind::Property) return store_field(b, attribute, 0, 1, {});
  guard_wrapped_function(b, attribute);
  return invoke_function(b, attribute.object, {owner, b.top(1)}, Continuation::Discard);
}

bool lower_plain_store(Builder& b) {
  PyTypeObject* type = b.type_of(b.top(2), 1);
  PyObject* name = b.top(1)->constant;
  if (!type || !name || !PyUnicode_CheckExact(name) || !cpython::is_plain_class(type)) return false;
  Attribute attribute = cpython::attribute_for_plain_store(type, name);
  return depend_on_descriptor(b, attribute) && b.depend_on_lookup(type, name) &&
         store_field(b, attribute, 2, 0, {b.constant(Py_None)});
}

bool lower_load_super(Builder& b) {
  Value* self = b.operand(2);
  if (b.operand(0)->constant != as_object(&PySuper_Type)) return false;
  if (split_by_class(b, 0, 2, b.frame->index)) return true;
  PyObject* after = guard_target(b, b.operand(1));
  PyTypeObject* type = b.type_of(self, 2);
  if (!after || !type || !PyType_Check(after) || PyType_IsSubtype(type, &PyType_Type)) return false;
  Attribute attribute =
      cpython::attribute_through_super(type, as<PyTypeObject>(after), b.at().object);
  bool bindable = b.at().pushes == 2 || (attribute.object && PyFunction_Check(attribute.object));
  return attribute.kind == Kind::Method && bindable &&
         b.depend_on_lookup(type, b.at().object, true) &&
         give(b, b.constant(attribute.object), self);
}

}  // namespace ktjit::frontend
