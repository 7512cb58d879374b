// Hashing and comparing keys without running foreign code, for the probes of dicts and sets.
#pragma once

#include "cpython/internal.h"
//
#include <bit>

#include "cpython/memory/memory.h"
#include "cpython/objects/tables.h"

namespace ktjit::cpython {

constexpr int kUnknown = -1;  // of a comparison
constexpr int kMaxNesting = 8;

inline bool is_compact_int(PyObject* object) {
  return PyLong_CheckExact(object) && _PyLong_IsCompact(as<PyLongObject>(object));
}
inline int64_t compact_value(PyObject* number) {
  return _PyLong_CompactValue(as<PyLongObject>(number));
}

inline Py_hash_t int_hash(int64_t value) {
  constexpr uint64_t kModulus = PyHASH_MODULUS;
  if (static_cast<uint64_t>(value) < kModulus) return value;
  auto rest =
      static_cast<Py_hash_t>((value < 0 ? -static_cast<uint64_t>(value) : value) % kModulus);
  return value >= 0 ? rest : rest == 1 ? -2 : -rest;
}

// The hash of a tuple is xxHash over the hashes of its items.
template <class ItemHash>
[[gnu::always_inline]] inline Py_hash_t tuple_hash(Py_ssize_t count, ItemHash&& item_hash) {
  constexpr uint64_t kPrime1 = 11400714785074694791ULL;
  constexpr uint64_t kPrime2 = 14029467366897019727ULL;
  constexpr uint64_t kPrime5 = 2870177450012600261ULL;
  uint64_t state = kPrime5;
  for (Py_ssize_t i = 0; i < count; i++) {
    Py_hash_t lane = item_hash(i);
    if (lane == kNoHash) return kNoHash;
    state = std::rotl(state + lane * kPrime2, 31) * kPrime1;
  }
  auto hash = static_cast<Py_hash_t>(state + (count ^ kPrime5 ^ 3527539));
  return hash == kNoHash ? 1546275796 : hash;
}

Py_hash_t hash_by_fields(PyObject* key, int nesting);
// Set by that, for a caller that would have CPython hash the key again.
inline bool hashed_by_fields = false;
Py_hash_t other_hash(PyObject* key, int nesting);

[[gnu::always_inline]] inline Py_hash_t plain_hash(PyObject* key, int nesting = 0) {
  if (PyUnicode_CheckExact(key) && as<PyASCIIObject>(key)->hash != kNoHash) {
    return as<PyASCIIObject>(key)->hash;
  }
  return is_compact_int(key) ? int_hash(compact_value(key)) : other_hash(key, nesting);
}

int other_equal(PyObject* a, PyObject* b, int nesting);

[[gnu::always_inline]] inline int equal_at(PyObject* a, PyObject* b, int nesting) {
  if (a == b) return 1;
  if (is_compact_int(a) && is_compact_int(b)) return compact_value(a) == compact_value(b);
  return other_equal(a, b, nesting);
}

inline bool is_plain_tuple(PyTypeObject* type) {
  return type == &PyTuple_Type || (type->tp_richcompare == PyTuple_Type.tp_richcompare &&
                                   type->tp_hash == PyTuple_Type.tp_hash);
}

inline bool is_real(PyTypeObject* type) {
  return type == &PyLong_Type || type == &PyFloat_Type || type == &PyBool_Type;
}

inline int equals_int(PyObject* object, int64_t key) {
  if (is_compact_int(object)) [[likely]]
    return compact_value(object) == key;
  if (!PyLong_CheckExact(object))
    return Py_IsNone(object) || PyUnicode_CheckExact(object) ? 0 : kUnknown;
  int64_t value = 0;
  return int_value(object, value) && value == key;
}

// The forms in which a probe gets its key. `is` may say no to the very object.

struct ObjectKey {
  PyObject* key;
  Py_hash_t hash() const { return plain_hash(key); }
  bool is(PyObject* other) const { return other == key; }
  int equals(PyObject* other) const { return equal_at(other, key, 0); }
};

// It takes the first key that has its hash, which the caller then compares.
struct HashAlone {
  Py_hash_t known;
  PyObject* key;  // which a dict finds even if its hash has changed
  Py_hash_t hash() const { return known; }
  bool is(PyObject* other) const { return other == key; }
  static int equals(PyObject* /*other*/) { return 1; }
};

struct IntKey {
  int64_t key;
  Py_hash_t hash() const { return int_hash(key); }
  static bool is(PyObject* /*other*/) { return false; }
  int equals(PyObject* other) const { return equals_int(other, key); }
};

struct TupleKey {
  uint64_t raw;
  PyObject** items;
  intptr_t count;

  int64_t number(Py_ssize_t i) const { return reinterpret_cast<int64_t>(items[i]); }
  Py_hash_t hash() const {
    return tuple_hash(count, [&](Py_ssize_t i) {
      return raw >> i & 1 ? int_hash(number(i)) : plain_hash(items[i], 1);
    });
  }
  static bool is(PyObject* /*other*/) { return false; }
  int equals(PyObject* other) const {
    if (!is_plain_tuple(Py_TYPE(other)) || Py_SIZE(other) != count) return kUnknown;
    for (Py_ssize_t i = 0; i < count; i++) {
      PyObject* item = PyTuple_GET_ITEM(other, i);
      int same = raw >> i & 1 ? equals_int(item, number(i)) : equal_at(item, items[i], 1);
      if (same != 1) return same;
    }
    return 1;
  }
};

}  // namespace ktjit::cpython
