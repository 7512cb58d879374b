// Probes of our own into dicts and sets. They run no foreign code: where a key would have to be
// hashed or compared by its class's methods, they decline, having changed nothing.
#pragma once

#include <cstdint>

#include "cpython/python.h"

struct _dictkeysobject;  // NOLINT(bugprone-reserved-identifier)
struct _dictvalues;      // NOLINT(bugprone-reserved-identifier)

namespace ktjit::cpython {

// A probe gives one of these, or the address after that of the key, where a dict has its value.
constexpr intptr_t kMissing = 0;
constexpr intptr_t kDeclined = 1;
constexpr int64_t kNoHash = -1;

intptr_t dict_find(PyObject* dict, PyObject* key);
intptr_t dict_find_int(PyObject* dict, int64_t key);
// The key is a tuple of these items, of which those with a bit in `raw` are ints without a box.
intptr_t dict_find_tuple(PyObject* dict, uint64_t raw, PyObject** items, intptr_t count);
intptr_t set_find(PyObject* set, PyObject* key);
intptr_t set_find_int(PyObject* set, int64_t key);
intptr_t set_find_tuple(PyObject* set, uint64_t raw, PyObject** items, intptr_t count);

// These stop at the first key that has the hash. `key` is null if it has no object yet.
intptr_t dict_find_hash(PyObject* dict, int64_t hash, PyObject* key);
intptr_t set_find_hash(PyObject* set, int64_t hash, PyObject* key);

// With kNoHash, these hash the key themselves.
// For a key that a probe has just missed, in a dict that nobody watches. False if memory is short.
bool dict_insert(PyObject* dict, PyObject* key, int64_t hash, PyObject* value);
// Of a dict that nobody watches. The caller gets the references to the key and the value.
void dict_remove(PyObject* dict, intptr_t entry);
// For any key. False if the probe declines.
bool set_insert(PyObject* set, PyObject* key, int64_t hash);

// Takes over keys and values in turn. The keys are distinct strings, and at most 64.
PyObject* new_dict(PyObject** fields, intptr_t count);
// Of a dict that is dying, and has been emptied.
void free_keys(PyObject* dict);

// Between exact sets and frozen sets. The first gives 1 or 0, and they decline with -1 and null.
intptr_t is_subset(PyObject* part, PyObject* whole, int nesting);
PyObject* intersection(PyObject* left, PyObject* right);
PyObject* difference(PyObject* left, PyObject* right);
// The next key, or absent() at the end.
PyObject* set_step(PyObject* iterator);
// The least key for -1 and the greatest for 1, borrowed.
PyObject* extreme_of_set(PyObject* set, int64_t direction);

// Lets the collector see a dict or a reused tuple that is about to hold a container.
void track(PyObject* object);
void track_for(PyObject* dict, PyObject* item);  // if the item is one

// These give kNoHash for what a probe would decline.
int64_t hash_of(PyObject* key);
int64_t hash_of_items(uint64_t raw, PyObject** items, intptr_t count);
// 1 or 0, or -1 where only the objects' own methods can tell.
int plain_equal(PyObject* a, PyObject* b);
intptr_t strings_equal(PyObject* a, PyObject* b);

// The value for a name, borrowed; absent() if there is none; null if the probe declines.
PyObject* find_name(PyObject* dict, PyObject* name);
PyObject* find_shared(_dictkeysobject* keys, _dictvalues* values, PyObject* name);

// Namespaces: dicts whose keys are all exact strings, and whose values stay where they are until a
// key is deleted, or added to a dict that is full.
bool is_namespace(PyObject* dict);
bool is_full(PyObject* dict);
const void* keys_of(PyObject* dict);

// Steps an iterator of a dict. Gives the address of the next key, which its value follows, or
// kMissing at the end, or kDeclined.
intptr_t dict_step(PyObject* iterator);

}  // namespace ktjit::cpython
