#include "cpython/memory/heap.h"
#include "cpython/objects/keys.h"
//
#include <bit>
#include <cstring>

#include "cpython/memory/memory.h"
#include "cpython/objects/tables.h"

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
[[gnu::always_inline]] inline intptr_t probe_dict(PyObject* object, const Key& key) {
  auto* dict = as<PyDictObject>(object);
  return dict->ma_values ? kDeclined : probe(dict->ma_keys, key);
}

[[gnu::noinline]] intptr_t find_object(PyObject* dict, PyObject* key) {
  return probe_dict(dict, ObjectKey{key});
}

constexpr int kLeastLog2Size = 3;

PyDictKeysObject* empty_keys() { return static_cast<PyDictKeysObject*>(found.empty_keys); }

// Of a table that is small enough for indices of one byte.
PyDictKeysObject* new_keys(int log2_size, bool unicode) {
  size_t places = size_t{1} << log2_size;
  size_t usable = places * 2 / 3;
  size_t entries = usable * (unicode ? sizeof(PyDictUnicodeEntry) : sizeof(PyDictKeyEntry));
  auto* keys = static_cast<PyDictKeysObject*>(
      must_allocate([=] { return allocate_items(sizeof(PyDictKeysObject) + places + entries); }));
  if (found.total_references) ++*found.total_references;
  keys->dk_refcnt = 1;
  keys->dk_log2_size = keys->dk_log2_index_bytes = static_cast<uint8_t>(log2_size);
  keys->dk_kind = unicode ? DICT_KEYS_UNICODE : DICT_KEYS_GENERAL;
  keys->dk_version = 0;
  keys->dk_usable = static_cast<Py_ssize_t>(usable);
  keys->dk_nentries = 0;
  fill_words(keys->dk_indices, places, ~uint64_t{0});
  fill_words(keys->dk_indices + places, entries, 0);
  return keys;
}

// Takes over the key, which is new, and the value. The table has room for them.
[[gnu::always_inline]] inline void append(PyDictObject* dict, PyObject* key, Py_hash_t hash,
                                          PyObject* value) {
  PyDictKeysObject* keys = dict->ma_keys;
  size_t place = walk(keys, hash, [](Py_ssize_t index) { return index < 0; });
  Py_ssize_t index = keys->dk_nentries++;
  with_indices(keys, [=](auto* indices) { return indices[place] = index; });
  if (DK_IS_UNICODE(keys)) {
    DK_UNICODE_ENTRIES(keys)[index] = {key, value};
  } else {
    DK_ENTRIES(keys)[index] = {hash, key, value};
  }
  keys->dk_version = 0;
  keys->dk_usable--;
  dict->ma_used++;
  if (release::kUntracksDicts) track_for(as_object(dict), key), track_for(as_object(dict), value);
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
  return is_compact_int(key) ? dict_find_int(object, compact_value(key)) : find_object(object, key);
}

[[gnu::noinline]] intptr_t dict_find_int(PyObject* dict, int64_t key) {
  return probe_dict(dict, IntKey{key});
}
intptr_t dict_find_tuple(PyObject* dict, uint64_t raw, PyObject** items, intptr_t count) {
  return probe_dict(dict, TupleKey{raw, items, count});
}

intptr_t dict_find_hash(PyObject* dict, int64_t hash, PyObject* key) {
  return probe_dict(dict, HashAlone{hash, key});
}

bool dict_insert(PyObject* object, PyObject* key, int64_t hash, PyObject* value) {
  auto* dict = as<PyDictObject>(object);
  if (hash == kNoHash) hash = plain_hash(key);
  if (dict->ma_keys == empty_keys())
    dict->ma_keys = new_keys(kLeastLog2Size, PyUnicode_CheckExact(key));
  if (dict->ma_keys->dk_usable <= 0 ||
      (DK_IS_UNICODE(dict->ma_keys) && !PyUnicode_CheckExact(key))) {
    return succeeded(_PyDict_SetItem_KnownHash(object, key, value, hash));
  }
  append(dict, Py_NewRef(key), hash, Py_NewRef(value));
  return true;
}

void dict_remove(PyObject* object, intptr_t entry) {
  auto* dict = as<PyDictObject>(object);
  PyDictKeysObject* keys = dict->ma_keys;
  PyObject** pair = reinterpret_cast<PyObject**>(entry) - 1;
  bool unicode = DK_IS_UNICODE(keys);
  Py_ssize_t index = unicode
                         ? reinterpret_cast<PyDictUnicodeEntry*>(pair) - DK_UNICODE_ENTRIES(keys)
                         : reinterpret_cast<PyDictKeyEntry*>(pair - 1) - DK_ENTRIES(keys);
  Py_hash_t hash = unicode ? as<PyASCIIObject>(pair[0])->hash
                           : std::exchange(DK_ENTRIES(keys)[index].me_hash, 0);
  size_t place = walk(keys, hash, [=](Py_ssize_t other) { return other == index; });
  with_indices(keys, [=](auto* indices) { return indices[place] = DKIX_DUMMY; });
  pair[0] = pair[1] = nullptr;
  keys->dk_version = 0;
  dict->ma_used--;
}

PyObject* new_dict(PyObject** fields, intptr_t count) {
  auto* dict = as<PyDictObject>(allocate_collectable(&PyDict_Type, sizeof(PyDictObject),
                                                     sizeof(PyGC_Head), !release::kUntracksDicts));
  std::memset(&dict->ma_used, 0, sizeof(PyDictObject) - offsetof(PyDictObject, ma_used));
  int log2_size = kLeastLog2Size;
  while ((2 << log2_size) / 3 < count / 2) log2_size++;
  dict->ma_keys = count ? new_keys(log2_size, true) : empty_keys();
  for (intptr_t i = 0; i < count; i += 2)
    append(dict, fields[i], plain_hash(fields[i]), fields[i + 1]);
  return as_object(dict);
}

void free_keys(PyObject* dict) {
  PyDictKeysObject* keys = as<PyDictObject>(dict)->ma_keys;
  if (keys == empty_keys()) return;
  if (found.total_references) --*found.total_references;
  free_items(keys);
}

void track_for(PyObject* dict, PyObject* item) {
  if (_PyObject_GC_MAY_BE_TRACKED(item)) track(dict);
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
