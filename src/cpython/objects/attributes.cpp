#include "cpython/internal.h"
//
#include "cpython/generic.h"
#include "cpython/layout.h"
#include "cpython/objects/attributes.h"
#include "cpython/objects/tables.h"

namespace ktjit::cpython {
namespace {

using Kind = Attribute::Kind;

int shared_key_index(PyTypeObject* type, PyObject* name) {
  PyDictKeysObject* keys = shared_keys(type);
  for (int i = 0; i < keys->dk_nentries; i++) {
    if (_PyUnicode_Equal(DK_UNICODE_ENTRIES(keys)[i].me_key, name)) return i;
  }
  return -1;
}

// Finishes an attribute that the instance's own values come before.
Attribute behind_instance(PyTypeObject* type, PyObject* name, Attribute found) {
  if (!PyType_HasFeature(type, Py_TPFLAGS_INLINE_VALUES)) {
    if (type->tp_dictoffset) found.shadow = Attribute::Shadow::Dict;
    return found;
  }
  int index = shared_key_index(type, name);
  if (index < 0) {
    found.shadow = Attribute::Shadow::NewKey;
    found.key_count = static_cast<uint8_t>(shared_keys(type)->dk_nentries);
    return found;
  }
  return {.kind = Kind::Field,
          .index = index,
          .offset = static_cast<int>(type->tp_basicsize) + layout.values.items + index * 8,
          .object = found.kind == Kind::Value && found.object == found.descriptor ? found.object
                                                                                  : nullptr,
          .descriptor = found.descriptor};
}

Attribute slot_of(PyTypeObject* type, PyObject* descriptor, int forbidden_flags) {
  const PyMemberDef* member = as<PyMemberDescrObject>(descriptor)->d_member;
  if (member->type != Py_T_OBJECT_EX ||
      member->flags & (forbidden_flags | release::kMemberAfterItems) ||
      !PyType_IsSubtype(type, PyDescr_TYPE(descriptor))) {
    return {};
  }
  return {.kind = Kind::Slot, .offset = static_cast<int>(member->offset), .descriptor = descriptor};
}

// A property can be initialized again in place, so compiled code checks its functions.
Attribute property_of(PyObject* descriptor, int offset) {
  PyObject* function = field_at(descriptor, offset);
  if (!function || !PyFunction_Check(function)) return {};
  return {.kind = Kind::Property, .offset = offset, .object = function, .descriptor = descriptor};
}

// What a descriptor that has no `__set__` gives.
Attribute plain_descriptor(PyObject* descriptor) {
  PyTypeObject* type = Py_TYPE(descriptor);
  auto giving = [&](Kind kind, PyObject* object) {
    return Attribute{.kind = kind,
                     .offset = layout.holder_container,
                     .object = object,
                     .descriptor = descriptor};
  };
  if (!type->tp_descr_get) return giving(Kind::Value, descriptor);
  if (type == &PyFunction_Type || type == &PyMethodDescr_Type || type == &PyWrapperDescr_Type) {
    return giving(Kind::Method, descriptor);
  }
  if (type == &PyClassMethod_Type || type == &PyStaticMethod_Type) {
    PyObject* function = as<ContainerHolder>(descriptor)->container;
    if (function && PyFunction_Check(function)) {
      return giving(type == &PyClassMethod_Type ? Kind::ClassMethod : Kind::Value, function);
    }
  }
  return {.descriptor = descriptor};
}

PyObject* class_getter() {
  static PyObject* getter = _PyType_Lookup(&PyBaseObject_Type, KTJIT_NAME("__class__"));
  return getter;
}

PyObject* python_getter(PyTypeObject* type) {
  PyObject* getter = type->tp_descr_get ? _PyType_Lookup(type, KTJIT_NAME("__get__")) : nullptr;
  return getter && PyFunction_Check(getter) ? getter : nullptr;
}

bool is_tuple_getter(PyTypeObject* type) {
  return PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE) &&
         std::string_view(type->tp_name) == "collections._tuplegetter";
}

// With `__getattr__` a class still looks up as `object` does first.
bool has_fallback_only(PyTypeObject* type) {
  PyObject* name = KTJIT_NAME("__getattribute__");
  return type->tp_dealloc == found.instance_dealloc &&
         _PyType_Lookup(type, KTJIT_NAME("__getattr__")) &&
         _PyType_Lookup(type, name) == _PyType_Lookup(&PyBaseObject_Type, name);
}

}  // namespace

PyObject* lookup_in_class(PyTypeObject* type, PyObject* name) { return _PyType_Lookup(type, name); }

Attribute attribute_for_load(PyTypeObject* type, PyObject* name) {
  bool fallback = type->tp_getattro != PyObject_GenericGetAttr;
  if (fallback && !has_fallback_only(type)) return {};
  PyObject* descriptor = _PyType_Lookup(type, name);
  if (!descriptor) {
    return behind_instance(type, name, {.kind = fallback ? Kind::Other : Kind::Missing});
  }
  PyTypeObject* kind = Py_TYPE(descriptor);
  if (descriptor == class_getter()) return {.kind = Kind::Class};
  if (PyObject* getter = fallback ? nullptr : python_getter(kind)) {
    Attribute found{.kind = Kind::Descriptor, .object = getter, .descriptor = descriptor};
    return kind->tp_descr_set ? found : behind_instance(type, name, found);
  }
  if (!kind->tp_descr_set) return behind_instance(type, name, plain_descriptor(descriptor));
  if (kind == &PyMemberDescr_Type) return slot_of(type, descriptor, Py_AUDIT_READ);
  if (fallback) return {};
  if (kind == &PyProperty_Type) return property_of(descriptor, offsetof(PropertyObject, getter));
  if (is_tuple_getter(kind) && PyType_HasFeature(type, Py_TPFLAGS_TUPLE_SUBCLASS)) {
    return {.kind = Kind::TupleItem,
            .index = static_cast<int>(as<TupleGetter>(descriptor)->index),
            .descriptor = descriptor};
  }
  return {};
}

Attribute attribute_for_plain_store(PyTypeObject* type, PyObject* name) {
  PyObject* descriptor = _PyType_Lookup(type, name);
  PyTypeObject* kind = descriptor ? Py_TYPE(descriptor) : nullptr;
  if (kind == &PyMemberDescr_Type) return slot_of(type, descriptor, Py_READONLY);
  if (kind == &PyProperty_Type) return property_of(descriptor, offsetof(PropertyObject, setter));
  if (kind && kind->tp_descr_set) return {};
  return behind_instance(type, name, {.descriptor = descriptor});
}

Attribute attribute_for_store(PyTypeObject* type, PyObject* name) {
  if (type->tp_setattro != PyObject_GenericSetAttr) return {};
  return attribute_for_plain_store(type, name);
}

Attribute attribute_of_class(PyTypeObject* type, PyObject* name) {
  PyTypeObject* meta = Py_TYPE(type);
  if (meta->tp_getattro != PyType_Type.tp_getattro) return {};
  PyObject* above = _PyType_Lookup(meta, name);
  if (above && (Py_TYPE(above)->tp_descr_set ||
                !PyType_HasFeature(Py_TYPE(above), Py_TPFLAGS_IMMUTABLETYPE))) {
    return {};
  }
  PyObject* descriptor = _PyType_Lookup(type, name);
  if (!descriptor) return {};
  Attribute found = plain_descriptor(descriptor);
  if (found.kind == Kind::Method) found.kind = Kind::Value;
  return found;
}

Attribute attribute_through_super(PyTypeObject* type, PyTypeObject* after, PyObject* name) {
  bool passed = false;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(type->tp_mro); i++) {
    auto* base = as<PyTypeObject>(PyTuple_GET_ITEM(type->tp_mro, i));
    if (!std::exchange(passed, passed || base == after)) continue;
    PyObject* descriptor = PyDict_GetItem(Ref(PyType_GetDict(base)).get(), name);
    if (!descriptor) continue;
    Attribute found = plain_descriptor(descriptor);
    return found.kind == Kind::Method ? found : Attribute{};
  }
  return {};
}

bool admits_its_class(PyTypeObject* type) {
  return attribute_for_load(type, KTJIT_NAME("__class__")).kind == Kind::Class ||
         type == &PyType_Type || type == &PyModule_Type;
}

// A class's version tag changes with its bases and attributes. If `type` has died and another class
// has its address, neither can be among those bases.
intptr_t is_instance(PyObject* object, PyTypeObject* type) {
  static struct {
    const PyTypeObject* type;
    unsigned version;
    int answer;
  } answers[1024];
  PyTypeObject* own = Py_TYPE(object);
  if (own == type) return 1;
  auto& known = answers[(own->tp_version_tag * 37 + (reinterpret_cast<uintptr_t>(type) >> 4)) %
                        std::size(answers)];
  if (known.version != own->tp_version_tag || known.type != type) [[unlikely]] {
    int answer = PyType_IsSubtype(own, type) ? 1 : admits_its_class(own) ? 0 : -1;
    known = {own->tp_version_tag ? type : nullptr, own->tp_version_tag, answer};
  }
  return known.answer;
}

bool binds_plainly(PyObject* descriptor, PyTypeObject* type) {
  return Py_IS_TYPE(descriptor, &PyMethodDescr_Type) &&
         PyType_IsSubtype(type, PyDescr_TYPE(descriptor)) &&
         !(as<PyMethodDescrObject>(descriptor)->d_method->ml_flags & METH_METHOD);
}

bool matches_itself(PyTypeObject* type) { return PyType_HasFeature(type, _Py_TPFLAGS_MATCH_SELF); }

const void* shared_key_count(PyTypeObject* type) { return &shared_keys(type)->dk_nentries; }

bool has_valid_values(PyObject* instance) {
  return PyType_HasFeature(Py_TYPE(instance), Py_TPFLAGS_INLINE_VALUES) &&
         inline_values(instance)->valid;
}

bool has_dict_object(PyObject* instance) {
  return PyType_HasFeature(Py_TYPE(instance), Py_TPFLAGS_MANAGED_DICT) &&
         field_at(instance, layout.values.dict);
}

PyObject* find_in_instance(PyObject* instance, PyObject* name) {
  PyTypeObject* type = Py_TYPE(instance);
  if (has_valid_values(instance)) {
    return find_shared(shared_keys(type), inline_values(instance), name);
  }
  bool managed = PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT);
  if (!managed && type->tp_dictoffset <= 0) return nullptr;
  PyObject* dict = field_at(instance, managed ? layout.values.dict : type->tp_dictoffset);
  return dict ? find_name(dict, name) : absent();
}

void note_new_field(PyObject* instance, intptr_t index) {
  _PyDictValues_AddToInsertionOrder(inline_values(instance), index);
}

namespace generic {
namespace {

// One cache by class and name serves every site that sees many classes. A class's version tag
// changes with anything that the answer depends on, except for what the instance holds.
struct Cached {
  unsigned version = 0;
  bool storing = false;
  PyObject* name = nullptr;  // owned, so that its address cannot come to mean another name
  Attribute attribute;

  bool is_for(const PyTypeObject* type, const PyObject* wanted, bool for_store) const {
    return version == type->tp_version_tag && name == wanted && storing == for_store;
  }
};
constexpr size_t kCacheSize = 2048;
Cached cache[kCacheSize];

Cached& entry_for(const PyTypeObject* type, const PyObject* name, bool storing) {
  return cache[(type->tp_version_tag * 40503U + (reinterpret_cast<uintptr_t>(name) >> 4) +
                storing) %
               kCacheSize];
}

[[gnu::noinline]] void fill(Cached& entry, PyTypeObject* type, PyObject* name, bool storing) {
  Attribute found = storing ? attribute_for_store(type, name) : attribute_for_load(type, name);
  // The class of a descriptor that is defined in Python may gain a `__get__` unnoticed.
  if (found.descriptor && !PyType_HasFeature(Py_TYPE(found.descriptor), Py_TPFLAGS_IMMUTABLETYPE)) {
    found = {};
  }
  if (found.object != found.descriptor && found.kind == Kind::Value) found = {};
  Py_XDECREF(entry.name);
  entry = {type->tp_version_tag, storing, Py_NewRef(name), found};
}

[[gnu::always_inline]] inline const Attribute& cached(PyTypeObject* type, PyObject* name,
                                                      bool storing) {
  static constexpr Attribute kOther;
  unsigned version = type->tp_version_tag;
  if (!version) return kOther;
  Cached& entry = entry_for(type, name, storing);
  bool stale = entry.attribute.shadow == Attribute::Shadow::NewKey && entry.version == version &&
               shared_keys(type)->dk_nentries != entry.attribute.key_count;
  if (!entry.is_for(type, name, storing) || stale) {
    fill(entry, type, name, storing);
  }
  return entry.attribute;
}

// The attribute, borrowed, where finding it runs no code. `unbound` says that it is a method.
[[gnu::always_inline]] inline PyObject* find_quickly(PyObject* owner, PyObject* name,
                                                     bool& unbound) {
  const Attribute& attribute = cached(Py_TYPE(owner), name, false);
  if (attribute.kind == Kind::Slot ||
      (attribute.kind == Kind::Field && inline_values(owner)->valid)) {
    PyObject* own = field_at(owner, attribute.offset);
    return own ? own : attribute.object;
  }
  if (attribute.kind == Kind::Class) return as_object(Py_TYPE(owner));
  bool in_class = attribute.kind == Kind::Value || attribute.kind == Kind::Method;
  if (!in_class && attribute.kind != Kind::Field && attribute.kind != Kind::Missing) return nullptr;
  if (attribute.kind == Kind::Field || attribute.shadow == Attribute::Shadow::Dict ||
      (attribute.shadow == Attribute::Shadow::NewKey && !inline_values(owner)->valid)) {
    if (PyObject* own = find_in_instance(owner, name); own != absent()) return own;
  }
  unbound = attribute.kind == Kind::Method;
  return attribute.object;
}

[[gnu::noinline]] PyObject* peek_slowly(PyObject* owner, PyObject* name, bool method) {
  bool unbound = false;
  PyObject* value = find_quickly(owner, name, unbound);
  return unbound == method ? value : nullptr;
}

}  // namespace

PyObject* load_attr(const Instruction& instruction, PyObject** words) {
  PyObject* value = peek_attribute(words[0], instruction.object);
  return value ? Py_NewRef(value) : PyObject_GetAttr(words[0], instruction.object);
}

PyObject* load_method(const Instruction& instruction, PyObject** words) {
  PyObject* owner = words[0];
  bool unbound = false;
  words[0] = Py_XNewRef(find_quickly(owner, instruction.object, unbound));
  if (!words[0]) unbound = _PyObject_GetMethod(owner, instruction.object, &words[0]);
  words[1] = unbound ? Py_NewRef(owner) : absent();
  return words[0] ? Py_None : nullptr;
}

PyObject* store_attr(const Instruction& instruction, PyObject** words) {
  PyObject* owner = words[1];
  const Attribute& attribute = cached(Py_TYPE(owner), instruction.object, true);
  bool field = attribute.kind == Kind::Field && inline_values(owner)->valid &&
               !field_at(owner, layout.values.dict);
  if (!field && attribute.kind != Kind::Slot) {
    return done(PyObject_SetAttr(owner, instruction.object, words[0]));
  }
  if (field && !field_at(owner, attribute.offset)) note_new_field(owner, attribute.index);
  Py_XSETREF(field_at(owner, attribute.offset), Py_NewRef(words[0]));
  return Py_None;
}

PyObject* delete_attr(const Instruction& instruction, PyObject** words) {
  return done(PyObject_DelAttr(words[0], instruction.object));
}

PyObject* load_super(const Instruction& instruction, PyObject** words) {
  PyObject* self = words[2];
  int unbound = 0;
  PyObject* value = nullptr;
  if (words[0] == as_object(&PySuper_Type) && PyType_Check(words[1])) {
    bool may_unbind =
        instruction.pushes == 2 && Py_TYPE(self)->tp_getattro == PyObject_GenericGetAttr;
    value = _PySuper_Lookup(as<PyTypeObject>(words[1]), self, instruction.object,
                            may_unbind ? &unbound : nullptr);
  } else if (Ref proxy{PyObject_Vectorcall(words[0], words + 1, instruction.arg & 2, nullptr)}) {
    value = PyObject_GetAttr(proxy.get(), instruction.object);
  }
  if (instruction.pushes == 1) return value;
  words[0] = value;
  words[1] = value && unbound ? Py_NewRef(self) : absent();
  return value ? Py_None : nullptr;
}

}  // namespace generic

// The usual cases of these two call nothing, and so save no registers.
PyObject* peek_attribute(PyObject* owner, PyObject* name) {
  const generic::Cached& entry = generic::entry_for(Py_TYPE(owner), name, false);
  Kind kind = entry.is_for(Py_TYPE(owner), name, false) ? entry.attribute.kind : Kind::Other;
  if (kind == Kind::Slot || (kind == Kind::Field && inline_values(owner)->valid)) {
    PyObject* own = field_at(owner, entry.attribute.offset);
    return own ? own : entry.attribute.object;
  }
  return generic::peek_slowly(owner, name, false);
}

PyObject* peek_method(PyObject* owner, PyObject* name) {
  PyTypeObject* type = Py_TYPE(owner);
  const generic::Cached& entry = generic::entry_for(type, name, false);
  const Attribute& method = entry.attribute;
  if (entry.is_for(type, name, false) && method.kind == Kind::Method &&
      (method.shadow == Attribute::Shadow::Never ||
       (method.shadow == Attribute::Shadow::NewKey && inline_values(owner)->valid &&
        shared_keys(type)->dk_nentries == method.key_count))) {
    return method.object;
  }
  return generic::peek_slowly(owner, name, true);
}

void clear_attribute_cache() {
  for (generic::Cached& entry : generic::cache) Py_XDECREF(std::exchange(entry, {}).name);
}

}  // namespace ktjit::cpython
