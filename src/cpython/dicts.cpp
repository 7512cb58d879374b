#include "cpython/keys.h"
//
#include <bit>
#include <cstring>

#include "cpython/memory.h"
#include "cpython/tables.h"

namespace ktjit::cpython {
namespace {

template <class Use>
[[gnu::always_inline]] inline size_t with_indices(PyDictKeysObject* keys, Use&& use) {
  void* indices = keys->dk_indices;
  if (keys->dk_log2_size < 8) return use(static_cast<int8_t*>(indices));
  if (keys->dk_log2_size < 16) return use(static_cast<int16_t*>(indices));
  if (keys->dk_log2_size < 32) return use(static_cast<int32_t*>(indices));
  return use(static_cast<int64_t*>(indices));
}

// Shows `stops` the indices that a key with this hash may have, and gives the place of the last.
template <class Stops>
[[gnu::always_inline]] inline size_t walk(PyDictKeysObject* keys, Py_hash_t hash, Stops&& stops) {
  size_t mask = DK_SIZE(keys) - 1;
  size_t perturb = hash;
  for (size_t place = hash & mask;; perturb >>= 5, place = (place * 5 + perturb + 1) & mask) {
    auto index = with_indices(keys, [=](auto* indices) { return Py_ssize_t{indices[place]}; });
    if (stops(static_cast<Py_ssize_t>(index))) return place;
  }
}

// The address of the entry's value, kMissing or kDeclined.
template <class Key>
[[gnu::always_inline]] inline intptr_t probe(PyDictKeysObject* keys, const Key& key) {
  Py_hash_t hash = key.hash();
  if (hash == kNoHash) return kDeclined;
  bool unicode = DK_IS_UNICODE(keys);
  intptr_t result = kMissing;
  walk(keys, hash, [&](Py_ssize_t index) __attribute__((always_inline)) {
    if (index < 0) return index == DKIX_EMPTY;
    PyObject** entry =
        unicode ? &DK_UNICODE_ENTRIES(keys)[index].me_key : &DK_ENTRIES(keys)[index].me_key;
    int same = key.is(*entry);
    if (!same &&
        (unicode ? as<PyASCIIObject>(*entry)->hash : DK_ENTRIES(keys)[index].me_hash) == hash) {
      same = key.equals(*entry);
    }
    if (same) result = same == 1 ? reinterpret_cast<intptr_t>(entry + 1) : kDeclined;
    return same != 0;
  });
  return result;
}

// An instance's dict shares its values with the instance, which compiled code treats as fields.
template <class Key>
inline intptr_t probe_dict(PyObject* object, const Key& key) {
  auto* dict = as<PyDictObject>(object);
  return dict->ma_values ? kDeclined : probe(dict->ma_keys, key);
}

[[gnu::noinline]] intptr_t find_object(PyObject* dict, PyObject* key) {
  return probe_dict(dict, ObjectKey{key});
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

// Most keys are strings that a small table holds as the very object, at the first place tried. That
// case calls nothing, and so saves no registers.
intptr_t dict_find(PyObject* object, PyObject* key) {
  auto* dict = as<PyDictObject>(object);
  PyDictKeysObject* keys = dict->ma_keys;
  if (PyUnicode_CheckExact(key) && keys->dk_kind == DICT_KEYS_UNICODE && keys->dk_log2_size < 8) {
    Py_hash_t hash = as<PyASCIIObject>(key)->hash;
    Py_ssize_t index = keys->dk_indices[hash & (DK_SIZE(keys) - 1)];
    if (index == DKIX_EMPTY && hash != kNoHash) return kMissing;
    if (index >= 0 && DK_UNICODE_ENTRIES(keys)[index].me_key == key) {
      return reinterpret_cast<intptr_t>(&DK_UNICODE_ENTRIES(keys)[index].me_value);
    }
  }
  return find_object(object, key);
}

intptr_t dict_find_int(PyObject* dict, int64_t key) { return probe_dict(dict, IntKey{key}); }
intptr_t dict_find_tuple(PyObject* dict, uint64_t raw, PyObject** items, intptr_t count) {
  return probe_dict(dict, TupleKey{raw, items, count});
}

intptr_t dict_find_hash(PyObject* dict, int64_t hash) { return probe_dict(dict, HashAlone{hash}); }

bool dict_insert(PyObject* object, PyObject* key, int64_t hash, PyObject* value) {
  auto* dict = as<PyDictObject>(object);
  PyDictKeysObject* keys = dict->ma_keys;
  if (hash == kNoHash) hash = plain_hash(key);
  bool unicode = DK_IS_UNICODE(keys);
  if (keys->dk_usable <= 0 || (unicode && !PyUnicode_CheckExact(key))) {
    return succeeded(_PyDict_SetItem_KnownHash(object, key, value, hash));
  }
  size_t place = walk(keys, hash, [](Py_ssize_t index) { return index < 0; });
  Py_ssize_t index = keys->dk_nentries++;
  with_indices(keys, [=](auto* indices) { return indices[place] = index; });
  if (unicode) {
    DK_UNICODE_ENTRIES(keys)[index] = {Py_NewRef(key), Py_NewRef(value)};
  } else {
    DK_ENTRIES(keys)[index] = {hash, Py_NewRef(key), Py_NewRef(value)};
  }
  keys->dk_version = 0;
  keys->dk_usable--;
  dict->ma_used++;
  if (release::kUntracksDicts &&
      (_PyObject_GC_MAY_BE_TRACKED(key) || _PyObject_GC_MAY_BE_TRACKED(value))) {
    track(object);
  }
  return true;
}

void track(PyObject* object) {
  if (!_PyObject_GC_IS_TRACKED(object)) PyObject_GC_Track(object);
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
