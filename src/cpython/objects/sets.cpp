// The order in which a set is iterated shows where its keys lie. So these put each key, and grow
// each table, just as CPython does.
#include "cpython/memory/heap.h"
//
#include <algorithm>
#include <span>

#include "cpython/generic.h"
#include "cpython/objects/keys.h"
#include "cpython/objects/sequences.h"
#include "cpython/objects/set_entries.h"

namespace ktjit::cpython {
namespace {

// Shows `stops` the entries where a key with this hash may be, until it says so.
template <class Stops>
[[gnu::always_inline]] inline setentry* walk(std::span<setentry> table, Py_hash_t hash,
                                             Stops&& stops) {
  constexpr size_t kRun = 9;
  size_t mask = table.size() - 1;
  size_t perturb = hash;
  for (size_t place = hash & mask;; perturb >>= 5, place = (place * 5 + perturb + 1) & mask) {
    setentry* entry = table.data() + place;
    for (setentry* last = entry + (place + kRun <= mask ? kRun : 0); entry <= last; entry++) {
      if (!entry->key || stops(*entry)) return entry;
    }
  }
}

template <class Key>
[[gnu::always_inline]] inline intptr_t probe(PyObject* set, const Key& key) {
  Py_hash_t hash = key.hash();
  if (hash == kNoHash) return kDeclined;
  int same = 0;
  setentry* entry = walk(entries_of(set), hash, [&](const setentry& other) {
    return other.hash == hash && (same = key.equals(other.key));
  });
  return !same ? kMissing : same == 1 ? reinterpret_cast<intptr_t>(&entry->key + 1) : kDeclined;
}

// Gives 1, 0 or kUnknown.
[[gnu::always_inline]] inline int holds(PyObject* set, const setentry& wanted, int nesting = 0) {
  int same = 0;
  walk(entries_of(set), wanted.hash, [&](const setentry& other) {
    return other.hash == wanted.hash && (same = equal_at(other.key, wanted.key, nesting));
  });
  return same;
}

[[gnu::noinline]] void grow(PySetObject* set) {
  constexpr Py_ssize_t kLarge = 50'000;
  size_t size = std::bit_ceil<size_t>(set->used * (set->used > kLarge ? 2 : 4) + 1);
  std::span<setentry> old = entries_of(as_object(set));
  std::span table(static_cast<setentry*>(
                      must_allocate([=] { return allocate_items(size * sizeof(setentry)); })),
                  size);
  fill_words(table.data(), table.size_bytes(), 0);
  all_entries(as_object(set), [=](const setentry& entry) {
    *walk(table, entry.hash, [](const setentry&) { return false; }) = entry;
    return true;
  });
  if (old.data() != set->smalltable) free_items(old.data());
  set->table = table.data();
  set->mask = static_cast<Py_ssize_t>(size) - 1;
}

// For a set without deleted keys, at the entry where a probe has ended.
void put(PySetObject* set, setentry* entry, PyObject* key, Py_hash_t hash) {
  *entry = {Py_NewRef(key), hash};
  set->used = ++set->fill;
  if (set->fill * 5 >= set->mask * 3) grow(set);
}

// A set of `type` with those keys of `source` that `other` has, or else lacks.
PyObject* filter(PyTypeObject* type, PyObject* source, PyObject* other, int wanted) {
  PyObject* result = new_set(type);
  bool known = all_entries(source, [=](const setentry& entry) {
    int outcome = holds(other, entry);
    if (outcome != wanted) return outcome != kUnknown;
    // CPython would compare two keys with one hash again.
    setentry* place = walk(entries_of(result), entry.hash, [&](const setentry& taken) {
      return taken.hash == entry.hash && equal_at(taken.key, entry.key, 0);
    });
    if (place->key) return false;
    put(as<PySetObject>(result), place, entry.key, entry.hash);
    return true;
  });
  if (!known) Py_CLEAR(result);
  return result;
}

}  // namespace

intptr_t set_find(PyObject* set, PyObject* key) { return probe(set, ObjectKey{key}); }
intptr_t set_find_int(PyObject* set, int64_t key) { return probe(set, IntKey{key}); }
intptr_t set_find_hash(PyObject* set, int64_t hash, PyObject* key) {
  return probe(set, HashAlone{hash, key});
}
intptr_t set_find_tuple(PyObject* set, uint64_t raw, PyObject** items, intptr_t count) {
  return probe(set, TupleKey{raw, items, count});
}

bool set_insert(PyObject* object, PyObject* key, int64_t hash) {
  auto* set = as<PySetObject>(object);
  bool plain = hash == kNoHash;
  hashed_by_fields = false;
  if (plain && (hash = plain_hash(key)) == kNoHash) return false;
  int same = 0;
  setentry* entry = walk(entries_of(object), hash, [&](const setentry& other) {
    return other.hash == hash && (same = equal_at(other.key, key, 0));
  });
  if (same) return same == 1;
  // Releases differ in which deleted entry they reuse.
  if (set->fill != set->used)
    return plain && !hashed_by_fields && or_decline(generic::done(PySet_Add(object, key)));
  put(set, entry, key, hash);
  return true;
}

intptr_t is_subset(PyObject* part, PyObject* whole, int nesting) {
  Py_ssize_t left = PySet_GET_SIZE(part);
  if (left > PySet_GET_SIZE(whole)) return 0;
  // The first key often settles it.
  for (const setentry* entry = entries_of(part).data(); left; entry++) {
    if (!is_live(*entry)) continue;
    if (int outcome = holds(whole, *entry, nesting); outcome != 1) return outcome;
    left--;
  }
  return 1;
}

PyObject* intersection(PyObject* left, PyObject* right) {
  if (left == right) return nullptr;
  bool swaps = PySet_GET_SIZE(right) > PySet_GET_SIZE(left);
  return filter(Py_TYPE(left), swaps ? left : right, swaps ? right : left, 1);
}

PyObject* difference(PyObject* left, PyObject* right) {
  if (PySet_GET_SIZE(left) / 4 <= PySet_GET_SIZE(right))
    return filter(Py_TYPE(left), left, right, 0);
  // CPython copies a much larger set and deletes from it, which takes the same comparisons.
  auto comparable = [&](const setentry& entry) { return holds(left, entry) != kUnknown; };
  return all_entries(right, comparable) ? or_decline(PyNumber_Subtract(left, right)) : nullptr;
}

PyObject* set_step(PyObject* object) {
  auto* iterator = as<SetIterator>(object);
  if (!iterator->set) return absent();
  if (iterator->used != PySet_GET_SIZE(iterator->set)) return nullptr;
  std::span<setentry> table = entries_of(iterator->set);
  for (size_t at = iterator->position; at < table.size(); at++) {
    if (!is_live(table[at])) continue;
    iterator->position = static_cast<Py_ssize_t>(at) + 1;
    iterator->remaining--;
    return Py_NewRef(table[at].key);
  }
  // If the set has to die loudly, the interpreter takes the step again, and finds it ended.
  return release_and_report(std::exchange(iterator->set, nullptr)) ? nullptr : absent();
}

PyObject* extreme_of_set(PyObject* set, int64_t direction) {
  PyObject* best = nullptr;
  bool known = all_entries(set, [&](const setentry& entry) {
    bool ints = best && is_compact_int(entry.key) && is_compact_int(best);
    intptr_t order = !best  ? direction
                     : ints ? (compact_value(entry.key) < compact_value(best) ? -1 : 1)
                            : plain_order(entry.key, best);
    best = order == direction ? entry.key : best;
    return order != kIncomparable;
  });
  return known ? best : nullptr;
}

}  // namespace ktjit::cpython
