// What reading or writing an attribute comes down to, for a given class.
#pragma once

#include <cstdint>

#include "cpython/python.h"

namespace ktjit::cpython {

struct Attribute {
  enum class Kind : uint8_t {
    Other,        // only the generic form will do
    Missing,      // the class does not have it
    Field,        // an inline value at `offset`; if that is empty, `object`, if there is one
    Slot,         // the word at `offset`, unless that is empty
    TupleItem,    // the item at `index`
    Value,        // `object` itself
    Method,       // `object`, bound to the instance
    ClassMethod,  // `object`, bound to the class
    Property,     // a call of the Python function `object`
    Descriptor,   // a call of the Python function `object`, the descriptor's `__get__`
    Class,        // the instance's class
  };
  // Whether an instance may hide what the class has.
  enum class Shadow : uint8_t {
    Never,
    NewKey,  // not while its inline values are valid and the class has `key_count` shared keys
    Dict,    // ask `find_in_instance`
  };
  Kind kind = Kind::Other;
  Shadow shadow = Shadow::Never;
  uint8_t key_count = 0;
  int32_t index = 0;
  int32_t offset = 0;
  PyObject* object = nullptr;      // borrowed from the class
  PyObject* descriptor = nullptr;  // what stands in the class's dict
};

Attribute attribute_for_load(PyTypeObject* type, PyObject* name);
Attribute attribute_for_store(PyTypeObject* type, PyObject* name);
// As `object.__setattr__` would store it.
Attribute attribute_for_plain_store(PyTypeObject* type, PyObject* name);
// Of the class object itself. Gives Value, ClassMethod or Other.
Attribute attribute_of_class(PyTypeObject* type, PyObject* name);
// As `super(after, instance)` finds it for an instance of `type`. Gives Method or Other.
Attribute attribute_through_super(PyTypeObject* type, PyTypeObject* after, PyObject* name);

PyObject* lookup_in_class(PyTypeObject* type, PyObject* name);
// Whether `instance.__class__` is sure to give the class.
bool admits_its_class(PyTypeObject* type);
// Whether this is a method of a built-in class that an instance of `type` binds to a plain builtin.
bool binds_plainly(PyObject* descriptor, PyTypeObject* type);
// 1 or 0, or -1 if the object could claim another class than its own.
intptr_t is_instance(PyObject* object, PyTypeObject* type);
// Whether a pattern of this class binds the subject itself, as `int(x)` does.
bool matches_itself(PyTypeObject* type);

// For sites that see many classes. They give what they find, borrowed, or null if code could run.
PyObject* peek_attribute(PyObject* owner, PyObject* name);
PyObject* peek_method(PyObject* owner, PyObject* name);  // unbound

// The address of the number of keys that the class's instances share.
const void* shared_key_count(PyTypeObject* type);
bool has_valid_values(PyObject* instance);
bool has_dict_object(PyObject* instance);

// The instance's own value, borrowed; absent() if it has none; null if that cannot be told quietly.
PyObject* find_in_instance(PyObject* instance, PyObject* name);
// Records that the empty inline value at `index` is about to be filled.
void note_new_field(PyObject* instance, intptr_t index);

void clear_attribute_cache();

}  // namespace ktjit::cpython
