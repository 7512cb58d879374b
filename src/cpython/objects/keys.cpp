#include "cpython/objects/keys.h"

#include <cstring>

#include "cpython/layout.h"

namespace ktjit::cpython {
namespace {

bool compares_as_int(PyTypeObject* type) {
  return PyType_HasFeature(type, Py_TPFLAGS_LONG_SUBCLASS) &&
         type->tp_richcompare == PyLong_Type.tp_richcompare;
}

bool has_identity_only(PyTypeObject* type) {
  return type->tp_richcompare == PyBaseObject_Type.tp_richcompare || type == Py_TYPE(Py_None);
}

}  // namespace

Py_hash_t other_hash(PyObject* key, int nesting) {
  PyTypeObject* type = Py_TYPE(key);
  if (is_plain_tuple(type)) {
    if (nesting == kMaxNesting) return kNoHash;
    return release::hash_of_tuple(key, [&] {
      return tuple_hash(Py_SIZE(key), [&](Py_ssize_t i) {
        return plain_hash(PyTuple_GET_ITEM(key, i), nesting + 1);
      });
    });
  }
  if (type->tp_hash == PyBaseObject_Type.tp_hash) return Py_HashPointer(key);
  // A frozen set hashes the hashes that it has stored.
  bool plain = type == &PyUnicode_Type ||
               (compares_as_int(type) && type->tp_hash == PyLong_Type.tp_hash) || is_real(type) ||
               type == &PyBytes_Type || type == &PyFrozenSet_Type || Py_IsNone(key);
  if (plain) return type->tp_hash(key);
  return type->tp_dealloc == found.instance_dealloc ? hash_by_fields(key, nesting) : kNoHash;
}

int other_equal(PyObject* a, PyObject* b, int nesting) {
  PyTypeObject* left = Py_TYPE(a);
  PyTypeObject* right = Py_TYPE(b);
  if (left == &PyUnicode_Type && right == left) return static_cast<int>(strings_equal(a, b));
  if (is_plain_tuple(left) && is_plain_tuple(right) && nesting < kMaxNesting) {
    for (Py_ssize_t i = 0; i < Py_SIZE(a) && i < Py_SIZE(b); i++) {
      int same = equal_at(PyTuple_GET_ITEM(a, i), PyTuple_GET_ITEM(b, i), nesting + 1);
      if (same != 1) return same;
    }
    return Py_SIZE(a) == Py_SIZE(b);
  }
  if (compares_as_int(left) && compares_as_int(right)) {
    return Ref(PyLong_Type.tp_richcompare(a, b, Py_EQ)).get() == Py_True;
  }
  if ((is_real(left) && is_real(right)) || (left == &PyBytes_Type && right == left)) {
    return Ref(left->tp_richcompare(a, b, Py_EQ)).get() == Py_True ||
           (left != right && Ref(right->tp_richcompare(b, a, Py_EQ)).get() == Py_True);
  }
  if (left == &PyFrozenSet_Type && right == left && nesting < kMaxNesting) {
    return PySet_GET_SIZE(a) == PySet_GET_SIZE(b) ? static_cast<int>(is_subset(a, b, nesting + 1))
                                                  : 0;
  }
  auto aloof = [](PyTypeObject* type) {
    return has_identity_only(type) || is_real(type) || type == &PyUnicode_Type;
  };
  bool unrelated = (aloof(left) || left == &PyTuple_Type) &&
                   (aloof(right) || right == &PyTuple_Type) && (aloof(left) || aloof(right));
  return unrelated ? 0 : kUnknown;
}

int64_t hash_of(PyObject* key) { return plain_hash(key); }
int64_t hash_of_items(uint64_t raw, PyObject** items, intptr_t count) {
  return TupleKey{raw, items, count}.hash();
}

int plain_equal(PyObject* a, PyObject* b) { return equal_at(a, b, 0); }

intptr_t strings_equal(PyObject* a, PyObject* b) {
  if (a == b) return 1;
  Py_ssize_t length = PyUnicode_GET_LENGTH(a);
  if (length != PyUnicode_GET_LENGTH(b) || PyUnicode_KIND(a) != PyUnicode_KIND(b)) return 0;
  const auto* left = static_cast<const char*>(PyUnicode_DATA(a));
  const auto* right = static_cast<const char*>(PyUnicode_DATA(b));
  return *left == *right && std::memcmp(left, right, length * PyUnicode_KIND(a)) == 0;
}

}  // namespace ktjit::cpython
