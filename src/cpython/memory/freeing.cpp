// Whether freeing an object runs foreign code depends on all that dies with it, and a look ahead
// cannot tell what does: two dying owners may share a child. So this takes objects apart itself, in
// the order of their own destructors, and then frees the empty shells.
#include "cpython/memory/heap.h"
//
#include "cpython/foreign/ctypes.h"
#include "cpython/foreign/ndarrays.h"
#include "cpython/interpreter/async_generators.h"
#include "cpython/interpreter/chains.h"
#include "cpython/layout.h"
#include "cpython/memory/memory.h"
#include "cpython/objects/set_entries.h"
#include "cpython/objects/tables.h"

namespace ktjit::cpython {
namespace {

// Deeper chains go to CPython's destructors, which know how to bound their recursion.
constexpr int kMaxDepth = 200;

std::vector<PyObject*>& deferred = *new std::vector<PyObject*>;
bool deferring = false;

[[gnu::noinline]] void defer(PyObject* object) {
  deferring = true;
  deferred.push_back(object);
}

void destroy(PyObject* object, int depth);

[[gnu::always_inline]] inline void drop(PyObject* object, int depth) {
  if (!object || _Py_IsImmortal(object)) return;
  if (deferring) [[unlikely]] {
    defer(object);
  } else if (Py_REFCNT(object) > 1) {
    Py_DECREF(object);
  } else {
    destroy(object, depth + 1);
  }
}

inline void clear(PyObject*& field, int depth) { drop(std::exchange(field, nullptr), depth); }

bool has_weak_references(PyObject* object) {
  Py_ssize_t offset = Py_TYPE(object)->tp_weaklistoffset;
  return offset && field_at(object, offset);
}

using Emptier = void (*)(PyObject* object, int depth);

void empty_leaf(PyObject* /*object*/, int /*depth*/) {}

[[gnu::always_inline]] inline bool destroy_leaf(PyObject* object);

// No class has more objects die, and most of them take only leaves along.
[[gnu::always_inline]] inline void empty_tuple(PyObject* tuple, int depth) {
  for (Py_ssize_t i = Py_SIZE(tuple); i-- > 0;) {
    PyObject* item = PyTuple_GET_ITEM(tuple, i);
    if (!item || Py_REFCNT(item) != 1 || deferring || !destroy_leaf(item)) drop(item, depth);
  }
}

void empty_list(PyObject* list, int depth) {
  PyObject** items = as<PyListObject>(list)->ob_item;
  for (Py_ssize_t i = Py_SIZE(list); i-- > 0;) drop(items[i], depth);
  Py_SET_SIZE(list, 0);
}

void empty_dict(PyObject* dict, int depth) {
  PyDictKeysObject* keys = as<PyDictObject>(dict)->ma_keys;
  for (Py_ssize_t i = 0; i < keys->dk_nentries; i++) {
    PyObject** entry =
        DK_IS_UNICODE(keys) ? &DK_UNICODE_ENTRIES(keys)[i].me_key : &DK_ENTRIES(keys)[i].me_key;
    drop(entry[0], depth);
    drop(entry[1], depth);
  }
}

void empty_set(PyObject* object, int depth) {
  Py_ssize_t& left = as<PySetObject>(object)->used;
  if (!left) return;
  all_entries(object, [&](setentry& entry) {
    clear(entry.key, depth);
    return --left > 0;
  });
}

// For an object whose references are the `Count` words from `Offset` on.
template <int Offset, int Count>
void empty_fields(PyObject* object, int depth) {
  for (int i = 0; i < Count; i++) {
    PyObject*& field = field_at(object, Offset + i * 8);
    if (field) drop(std::exchange(field, Py_None), depth);
  }
}

void empty_dict_iterator(PyObject* object, int depth) {
  empty_fields<offsetof(DictIterator, dict), 1>(object, depth);
  clear(as<DictIterator>(object)->result, depth);
}

void empty_function(PyObject* object, int depth) {
  auto* function = as<PyFunctionObject>(object);
  clear(function->func_defaults, depth);
  clear(function->func_kwdefaults, depth);
  clear(function->func_closure, depth);
}

void empty_fields_of_instance(PyObject* object, int depth) {
  PyTypeObject* type = Py_TYPE(object);
  for (PyTypeObject* base = type; base->tp_dealloc == found.instance_dealloc;
       base = base->tp_base) {
    for (Py_ssize_t i = 0; i < Py_SIZE(base); i++) {
      const PyMemberDef& member = base->tp_members[i];
      if (member.type == Py_T_OBJECT_EX && !(member.flags & Py_READONLY)) {
        clear(field_at(object, member.offset), depth);
      }
    }
  }
  if (PyType_HasFeature(type, Py_TPFLAGS_INLINE_VALUES)) {
    PyDictValues* values = inline_values(object);
    if (!values->valid) return;
    for (int i = 0; i < values->capacity; i++) clear(values->values[i], depth);
  }
}

bool is_shared(PyObject* object) { return !object || Py_REFCNT(object) > 1; }

bool is_simple_function(PyFunctionObject* function) {
  return is_shared(function->func_code) && is_shared(function->func_globals) &&
         is_shared(function->func_builtins) && is_shared(function->func_module) &&
         is_shared(function->func_doc) && !function->func_dict && !function->func_annotations &&
         !function->func_typeparams && !release::has_annotator(function);
}

bool is_finished_generator(PyObject* object) {
  auto* generator = as<PyGenObject>(object);
  return (PyGen_CheckExact(object) || PyCoro_CheckExact(object)) &&
         generator->gi_frame_state == FRAME_CLEARED && !generator->gi_weakreflist &&
         !generator->gi_origin_or_finalizer && !generator->gi_exc_state.exc_value;
}

// Only the last view of a buffer gives it back to its owner.
bool is_minor_view(PyMemoryViewObject* view) {
  return !view->exports && view->mbuf->exports > 1 && is_shared(as_object(view->mbuf));
}

bool is_simple_dict(PyObject* object) {
  return !as<PyDictObject>(object)->ma_values && !as<uint8_t>(object)[layout.dict_watchers];
}

// How to empty an object of a less common built-in class, or null if that cannot be done quietly.
Emptier builtin_emptier(PyObject* object) {
  constexpr int kFirst = sizeof(PyObject);
  PyTypeObject* type = Py_TYPE(object);
  if (type == &PyUnicode_Type || type == &PyLong_Type || type == &PyFloat_Type ||
      type == &PyBytes_Type || type == &PyRangeIter_Type || type == &PyComplex_Type ||
      type == &PyByteArray_Type || type == &PyBaseObject_Type) {
    return empty_leaf;
  }
  if (has_weak_references(object)) return nullptr;
  if (type == &PyFunction_Type) {
    return is_simple_function(as<PyFunctionObject>(object)) ? empty_function : nullptr;
  }
  if (type == &PyDictKeys_Type || type == &PyDictValues_Type || type == &PyDictItems_Type ||
      type == &PySetIter_Type) {
    return empty_fields<kFirst, 1>;
  }
  if (type == &PyListIter_Type || type == &PyTupleIter_Type || type == found.ascii_iterator ||
      type == &PyUnicodeIter_Type || type == &PyBytesIter_Type || type == &PyListRevIter_Type ||
      type == &PyByteArrayIter_Type) {
    return empty_fields<offsetof(SequenceIterator, sequence), 1>;
  }
  if (type == &PyDictIterKey_Type || type == &PyDictIterValue_Type ||
      type == &PyDictIterItem_Type) {
    return empty_dict_iterator;
  }
  if (iterates_numbers(type)) return empty_fields<offsetof(SequenceIterator, sequence), 1>;
  if (type == &PyMemoryView_Type)
    return is_minor_view(as<PyMemoryViewObject>(object)) ? empty_leaf : nullptr;
  if (type == &PyEnum_Type) return empty_fields<offsetof(EnumerateObject, iterator), 3>;
  if (type == &PyZip_Type) return empty_fields<offsetof(ZipObject, iterators), 2>;
  if (type == &PySlice_Type) return empty_fields<kFirst, 3>;
  if (type == &PyRange_Type) return empty_fields<kFirst, 4>;
  if (type == &PyCFunction_Type) return empty_fields<offsetof(PyCFunctionObject, m_self), 2>;
  return scalar_class(type) || is_array_type(type) ? empty_leaf : nullptr;
}

// The built-in class under an instance of a class defined in Python, if it can die quietly.
PyTypeObject* quiet_base(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  if (type->tp_finalize || type->tp_del || Py_REFCNT(type) == 1 || has_weak_references(object)) {
    return nullptr;
  }
  if (PyType_HasFeature(type, Py_TPFLAGS_MANAGED_DICT)
          ? field_at(object, layout.values.dict) != nullptr
          : type->tp_dictoffset != 0) {
    return nullptr;
  }
  // The slots of a tuple lie after its items.
  bool only_items = type->tp_basicsize == PyTuple_Type.tp_basicsize;
  while (type->tp_dealloc == found.instance_dealloc) type = type->tp_base;
  bool quiet = type == &PyBaseObject_Type || (type == &PyTuple_Type && only_items) ||
               is_bare_c_data(object, type);
  return quiet ? type : nullptr;
}

bool destroy_instance(PyObject* object, int depth) {
  PyTypeObject* base = quiet_base(object);
  if (!base) return false;
  empty_fields_of_instance(object, depth);
  if (base == &PyTuple_Type) {
    empty_tuple(object, depth);
  } else if (base != &PyBaseObject_Type) {
    clear(as<CData>(object)->whole, depth);
    return Py_DECREF(object), true;
  }
  PyTypeObject* type = Py_TYPE(object);
  if (!PyType_IS_GC(type)) return Py_DECREF(object), true;
  free_tracked(object, _PyType_PreHeaderSize(type));
  Py_DECREF(type);
  return true;
}

bool keep_box(BoxPool& pool, PyObject* box, bool fits = true) {
  if (!fits || pool.count == BoxPool::kCapacity) return false;
  pool.boxes[pool.count++] = box;
  return true;
}

// An ASCII string has no other buffers, and only the table of interned ones could know of it.
bool is_lone_string(PyObject* string) {
  return PyUnicode_IS_COMPACT_ASCII(string) && !PyUnicode_CHECK_INTERNED(string);
}

// The classes whose objects die most often have their destructors here. False for the others.
bool destroy_common(PyObject* object, int depth) {
  PyTypeObject* type = Py_TYPE(object);
  if (type == &PyList_Type) {
    empty_list(object, depth);
    if (PyObject** items = as<PyListObject>(object)->ob_item) free_items(items);
  } else if (type == &PyDict_Type && is_simple_dict(object)) {
    empty_dict(object, depth);
    free_keys(object);
  } else if (type == &PyMethod_Type && !as<PyMethodObject>(object)->im_weakreflist) {
    drop(PyMethod_GET_FUNCTION(object), depth);
    drop(PyMethod_GET_SELF(object), depth);
  } else if (type == &PyCell_Type) {
    clear(as<PyCellObject>(object)->ob_ref, depth);
  } else if (PyAnySet_CheckExact(object) && !as<PySetObject>(object)->weakreflist) {
    auto* set = as<PySetObject>(object);
    empty_set(object, depth);
    if (set->table != set->smalltable) free_items(set->table);
  } else if (is_finished_generator(object)) {
    auto* generator = as<PyGenObject>(object);
    forget_chains_with(object);
    drop(as_object(_PyFrame_GetCode(release::frame_of(generator))), depth);
    drop(generator->gi_name, depth);
    drop(generator->gi_qualname, depth);
  } else if (PyObject* generator = take_from_spent_step(object)) {
    drop(generator, depth);
  } else {
    return false;
  }
  free_tracked(object);
  return true;
}

[[gnu::noinline]] bool destroy_other(PyObject* object, int depth) {
  bool is_instance = Py_TYPE(object)->tp_dealloc == found.instance_dealloc;
  Emptier empty = is_instance ? nullptr : builtin_emptier(object);
  if (!empty) return false;
  empty(object, depth);
  Py_DECREF(object);
  return true;
}

[[gnu::always_inline]] inline bool destroy_leaf(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  if (type == &PyFloat_Type) {
    if (keep_box(float_pool, object)) return true;
  } else if (type == &PyLong_Type) {
    if (keep_box(int_pool, object, _PyLong_DigitCount(as<PyLongObject>(object)) == 1)) return true;
  } else if (type != &PyUnicode_Type || !is_lone_string(object)) {
    return false;
  }
  end_life(object);
  return true;
}

[[gnu::noinline]] void destroy_tuple(PyObject* tuple, int depth) {
  empty_tuple(tuple, depth);
  free_tracked(tuple);
}

// False if no destructor here fits.
[[gnu::always_inline]] inline bool destroy_directly(PyObject* object, int depth) {
  PyTypeObject* type = Py_TYPE(object);
  if (type == &PyTuple_Type) return destroy_tuple(object, depth), true;
  if (type->tp_dealloc == found.instance_dealloc) return destroy_instance(object, depth);
  return destroy_leaf(object) || destroy_common(object, depth);
}

[[gnu::always_inline]] inline void destroy_or_defer(PyObject* object, int depth) {
  if (depth >= kMaxDepth || !(destroy_directly(object, depth) || destroy_other(object, depth)))
    defer(object);
}

void destroy(PyObject* object, int depth) { destroy_or_defer(object, depth); }

}  // namespace

void release_quietly(PyObject* object) {
  if (object) release_and_report(object);
}

bool release_and_report(PyObject* object) {
  deferring = !deferred.empty();
  Py_REFCNT(object) == 1 && !deferring ? destroy_or_defer(object, 1) : drop(object, 0);
  return deferring;
}

void release_now(PyObject* object) {
  if (Py_REFCNT(object) > 1) return Py_DECREF(object);
  deferring = !deferred.empty();
  if (deferring) {
    defer(object);
  } else if (!destroy_directly(object, 1)) {
    return Py_DECREF(object);
  }
  if (deferring) release_deferred();
}

void release_deferred() {
  if (deferred.size() == 1) {
    PyObject* loud = deferred.back();
    deferred.clear();
    return Py_DECREF(loud);
  }
  for (PyObject* loud : std::exchange(deferred, {})) Py_DECREF(loud);
}

std::vector<PyObject*>& deferred_releases() { return deferred; }

bool dies_loudly(PyObject* object) {
  if (Py_TYPE(object)->tp_dealloc == found.instance_dealloc) return !quiet_base(object);
  PyTypeObject* type = Py_TYPE(object);
  bool common = type == &PyTuple_Type || type == &PyList_Type || type == &PyCell_Type ||
                type == &PyMethod_Type || PyAnySet_CheckExact(object) ||
                (type == &PyDict_Type && is_simple_dict(object)) || is_finished_generator(object);
  return common ? has_weak_references(object) : !builtin_emptier(object);
}

}  // namespace ktjit::cpython
