#include "cpython/internal.h"
//
#include <bit>
#include <cstring>

#include "cpython/memory.h"
#include "cpython/tables.h"

namespace ktjit::cpython {
namespace {

constexpr Py_hash_t kNoHash = -1;
constexpr int kUnknown = -1;
constexpr int kMaxNesting = 8;

Py_hash_t int_hash(int64_t value) {
  constexpr uint64_t kModulus = PyHASH_MODULUS;
  if (static_cast<uint64_t>(value) < kModulus) return value;
  auto rest =
      static_cast<Py_hash_t>((value < 0 ? -static_cast<uint64_t>(value) : value) % kModulus);
  return value >= 0 ? rest : rest == 1 ? -2 : -rest;
}

// The hash of a tuple is xxHash over the hashes of its items.
template <class ItemHash>
Py_hash_t tuple_hash(Py_ssize_t count, ItemHash&& item_hash) {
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

bool has_identity_only(PyTypeObject* type) {
  return type->tp_richcompare == PyBaseObject_Type.tp_richcompare || type == Py_TYPE(Py_None);
}

bool is_plain_tuple(PyTypeObject* type) {
  return type->tp_richcompare == PyTuple_Type.tp_richcompare &&
         type->tp_hash == PyTuple_Type.tp_hash;
}

bool is_real(PyTypeObject* type) {
  return type == &PyLong_Type || type == &PyFloat_Type || type == &PyBool_Type;
}

Py_hash_t other_hash(PyObject* key, int nesting);

inline Py_hash_t plain_hash(PyObject* key, int nesting = 0) {
  if (PyUnicode_CheckExact(key) && as<PyASCIIObject>(key)->hash != kNoHash) {
    return as<PyASCIIObject>(key)->hash;
  }
  if (PyLong_CheckExact(key) && _PyLong_IsCompact(as<PyLongObject>(key))) {
    return int_hash(_PyLong_CompactValue(as<PyLongObject>(key)));
  }
  return other_hash(key, nesting);
}

Py_hash_t other_hash(PyObject* key, int nesting) {
  PyTypeObject* type = Py_TYPE(key);
  if (is_plain_tuple(type)) {
    if (nesting == kMaxNesting) return kNoHash;
    return tuple_hash(Py_SIZE(key), [&](Py_ssize_t i) {
      return plain_hash(PyTuple_GET_ITEM(key, i), nesting + 1);
    });
  }
  bool plain = type == &PyUnicode_Type || is_real(type) || type == &PyBytes_Type ||
               Py_IsNone(key) || type->tp_hash == PyBaseObject_Type.tp_hash;
  return plain ? type->tp_hash(key) : kNoHash;
}

int equal_at(PyObject* a, PyObject* b, int nesting) {
  if (a == b) return 1;
  PyTypeObject* left = Py_TYPE(a);
  PyTypeObject* right = Py_TYPE(b);
  if (left == &PyUnicode_Type && right == left) return static_cast<int>(strings_equal(a, b));
  if (left == &PyLong_Type && right == left &&
      _PyLong_BothAreCompact(as<PyLongObject>(a), as<PyLongObject>(b))) {
    return _PyLong_CompactValue(as<PyLongObject>(a)) == _PyLong_CompactValue(as<PyLongObject>(b));
  }
  if (is_plain_tuple(left) && is_plain_tuple(right) && nesting < kMaxNesting) {
    for (Py_ssize_t i = 0; i < Py_SIZE(a) && i < Py_SIZE(b); i++) {
      int same = equal_at(PyTuple_GET_ITEM(a, i), PyTuple_GET_ITEM(b, i), nesting + 1);
      if (same != 1) return same;
    }
    return Py_SIZE(a) == Py_SIZE(b);
  }
  if ((is_real(left) && is_real(right)) || (left == &PyBytes_Type && right == left)) {
    return PyObject_RichCompareBool(a, b, Py_EQ);
  }
  auto aloof = [](PyTypeObject* type) {
    return has_identity_only(type) || is_real(type) || type == &PyUnicode_Type;
  };
  return (aloof(left) || left == &PyTuple_Type) && (aloof(right) || right == &PyTuple_Type) &&
                 (aloof(left) || aloof(right))
             ? 0
             : kUnknown;
}

int equals_int(PyObject* object, int64_t key) {
  if (!PyLong_CheckExact(object)) return Py_IsNone(object) || PyUnicode_CheckExact(object) ? 0 : -1;
  auto* number = as<PyLongObject>(object);
  if (_PyLong_IsCompact(number)) return _PyLong_CompactValue(number) == key;
  int64_t value = 0;
  return int_value(object, value) && value == key;
}

struct ObjectKey {
  PyObject* key;
  Py_hash_t hash() const { return plain_hash(key); }
  bool is(PyObject* other) const { return other == key; }
  int equals(PyObject* other) const { return equal_at(other, key, 0); }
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

inline Py_ssize_t index_in(const PyDictKeysObject* keys, size_t place) {
  const void* indices = keys->dk_indices;
  if (keys->dk_log2_size < 8) return static_cast<const int8_t*>(indices)[place];
  if (keys->dk_log2_size < 16) return static_cast<const int16_t*>(indices)[place];
  if (keys->dk_log2_size < 32) return static_cast<const int32_t*>(indices)[place];
  return static_cast<const int64_t*>(indices)[place];
}

// The address of the entry's value, kMissing or kDeclined.
template <class Key>
inline intptr_t probe(PyDictKeysObject* keys, const Key& key) {
  Py_hash_t hash = key.hash();
  if (hash == kNoHash) return kDeclined;
  size_t mask = DK_SIZE(keys) - 1;
  bool unicode = DK_IS_UNICODE(keys);
  size_t perturb = hash;
  for (size_t place = hash & mask;; perturb >>= 5, place = (place * 5 + perturb + 1) & mask) {
    Py_ssize_t index = index_in(keys, place);
    if (index == DKIX_EMPTY) return kMissing;
    if (index < 0) continue;
    PyObject** entry =
        unicode ? &DK_UNICODE_ENTRIES(keys)[index].me_key : &DK_ENTRIES(keys)[index].me_key;
    if (key.is(*entry)) return reinterpret_cast<intptr_t>(entry + 1);
    if ((unicode ? as<PyASCIIObject>(*entry)->hash : DK_ENTRIES(keys)[index].me_hash) != hash) {
      continue;
    }
    if (int same = key.equals(*entry)) {
      return same == 1 ? reinterpret_cast<intptr_t>(entry + 1) : kDeclined;
    }
  }
}

// An instance's dict shares its values with the instance, which compiled code treats as fields.
template <class Key>
inline intptr_t probe_dict(PyObject* object, const Key& key) {
  auto* dict = as<PyDictObject>(object);
  return dict->ma_values ? kDeclined : probe(dict->ma_keys, key);
}

template <class Key>
inline intptr_t probe_set(PyObject* object, const Key& key) {
  constexpr size_t kRun = 9;
  Py_hash_t hash = key.hash();
  if (hash == kNoHash) return kDeclined;
  auto* set = as<PySetObject>(object);
  size_t mask = set->mask;
  size_t perturb = hash;
  for (size_t place = hash & mask;; perturb >>= 5, place = (place * 5 + perturb + 1) & mask) {
    const setentry* entry = set->table + place;
    for (const setentry* last = entry + (place + kRun <= mask ? kRun : 0); entry <= last; entry++) {
      if (!entry->key) return kMissing;
      if (entry->hash != hash) continue;
      if (int same = key.equals(entry->key)) return same == 1 ? kFound : kDeclined;
    }
  }
}

// An iterator of items keeps the last pair alive, which shows in when the pair's objects die.
bool keep_pair(PyObject* pair, PyObject** entry) {
  if (Py_REFCNT(pair) > 1) return true;
  PyObject** kept = as<PyTupleObject>(pair)->ob_item;
  for (int i = 0; i < 2; i++) {
    bool leaf = is_real(Py_TYPE(kept[i])) || PyUnicode_CheckExact(kept[i]);
    if (Py_REFCNT(kept[i]) <= 1 + (kept[0] == kept[1]) && !leaf) return false;
  }
  for (int i = 0; i < 2; i++) Py_SETREF(kept[i], Py_NewRef(entry[i]));
  track(pair);
  return true;
}

bool succeeded(int status) {
  if (status < 0) PyErr_Clear();
  return status >= 0;
}

}  // namespace

intptr_t dict_find(PyObject* dict, PyObject* key) { return probe_dict(dict, ObjectKey{key}); }
intptr_t dict_find_int(PyObject* dict, int64_t key) { return probe_dict(dict, IntKey{key}); }
intptr_t dict_find_tuple(PyObject* dict, uint64_t raw, PyObject** items, intptr_t count) {
  return probe_dict(dict, TupleKey{raw, items, count});
}

intptr_t set_find(PyObject* set, PyObject* key) { return probe_set(set, ObjectKey{key}); }
intptr_t set_find_int(PyObject* set, int64_t key) { return probe_set(set, IntKey{key}); }
intptr_t set_find_tuple(PyObject* set, uint64_t raw, PyObject** items, intptr_t count) {
  return probe_set(set, TupleKey{raw, items, count});
}

bool dict_insert(PyObject* dict, PyObject* key, PyObject* value) {
  return succeeded(_PyDict_SetItem_KnownHash(dict, key, value, plain_hash(key)));
}

bool set_insert(PyObject* set, PyObject* key) {
  intptr_t status = set_find(set, key);
  return status == kFound || (status == kMissing && succeeded(PySet_Add(set, key)));
}

void track(PyObject* object) {
  if (!_PyObject_GC_IS_TRACKED(object)) PyObject_GC_Track(object);
}

bool is_plain_key(PyObject* key) { return plain_hash(key) != kNoHash; }

int plain_equal(PyObject* a, PyObject* b) { return equal_at(a, b, 0); }

intptr_t strings_equal(PyObject* a, PyObject* b) {
  if (a == b) return 1;
  Py_ssize_t length = PyUnicode_GET_LENGTH(a);
  if (length != PyUnicode_GET_LENGTH(b) || PyUnicode_KIND(a) != PyUnicode_KIND(b)) return 0;
  const auto* left = static_cast<const char*>(PyUnicode_DATA(a));
  const auto* right = static_cast<const char*>(PyUnicode_DATA(b));
  return *left == *right && std::memcmp(left, right, length * PyUnicode_KIND(a)) == 0;
}

PyObject* find_shared(PyDictKeysObject* keys, PyDictValues* values, PyObject* name) {
  intptr_t entry = probe(keys, ObjectKey{name});
  if (entry <= kDeclined) return entry == kMissing ? absent() : nullptr;
  size_t index =
      (entry - reinterpret_cast<intptr_t>(DK_UNICODE_ENTRIES(keys))) / sizeof(PyDictUnicodeEntry);
  return index < values->capacity && values->values[index] ? values->values[index] : absent();
}

PyObject* find_name(PyObject* dict, PyObject* name) {
  if (PyDictValues* values = as<PyDictObject>(dict)->ma_values) {
    return find_shared(as<PyDictObject>(dict)->ma_keys, values, name);
  }
  intptr_t entry = dict_find(dict, name);
  if (entry <= kDeclined) return entry == kMissing ? absent() : nullptr;
  return *reinterpret_cast<PyObject**>(entry);
}

bool is_namespace(PyObject* dict) {
  return PyDict_CheckExact(dict) && as<PyDictObject>(dict)->ma_keys->dk_kind == DICT_KEYS_UNICODE;
}

bool is_full(PyObject* dict) { return as<PyDictObject>(dict)->ma_keys->dk_usable <= 0; }

const void* keys_of(PyObject* dict) { return as<PyDictObject>(dict)->ma_keys; }

intptr_t dict_step(PyObject* object) {
  auto* iterator = as<DictIterator>(object);
  PyDictObject* dict = iterator->dict;
  if (!dict) return kMissing;
  if (dict->ma_values || dict->ma_used != iterator->used) return kDeclined;
  PyDictKeysObject* keys = dict->ma_keys;
  for (Py_ssize_t at = iterator->position; at < keys->dk_nentries; at++) {
    PyObject** entry =
        DK_IS_UNICODE(keys) ? &DK_UNICODE_ENTRIES(keys)[at].me_key : &DK_ENTRIES(keys)[at].me_key;
    if (!entry[1]) continue;
    if (!iterator->remaining) return kDeclined;
    if (iterator->result && !keep_pair(iterator->result, entry)) return kDeclined;
    iterator->position = at + 1;
    iterator->remaining--;
    return reinterpret_cast<intptr_t>(entry);
  }
  // If the dict has to die loudly, the interpreter takes the step again, and finds it ended.
  return release_and_report(as_object(std::exchange(iterator->dict, nullptr))) ? kDeclined
                                                                               : kMissing;
}

}  // namespace ktjit::cpython
