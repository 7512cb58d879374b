// No header declares these objects. Their classes' sizes and offsets vouch for their layouts.
#include "cpython/internal.h"
//
#include "cpython/layout.h"
#include "cpython/memory/memory.h"
#include "cpython/objects/library.h"
#include "cpython/objects/tables.h"

namespace ktjit::cpython {
namespace {

// The Mersenne Twister, MT19937.
struct Twister {
  static constexpr int kWords = 624;

  [[gnu::noinline]] void twist() {
    constexpr int kReach = 397;
    auto renew = [&](int at, int next, int far) {
      uint32_t mixed = (state[at] & 0x80000000) | (state[next] & 0x7FFFFFFF);
      state[at] = state[far] ^ mixed >> 1 ^ (-(mixed & 1) & 0x9908B0DF);
    };
    for (int i = 0; i < kWords - kReach; i++) renew(i, i + 1, i + kReach);
    for (int i = kWords - kReach; i < kWords - 1; i++) renew(i, i + 1, i + kReach - kWords);
    renew(kWords - 1, 0, kReach - 1);
    index = 0;
  }

  uint32_t next() {
    if (index >= kWords) twist();
    uint32_t word = state[index++];
    word ^= word >> 11;
    word ^= word << 7 & 0x9D2C5680;
    word ^= word << 15 & 0xEFC60000;
    return word ^ word >> 18;
  }

  PyObject base;
  int index;
  uint32_t state[kWords];
};

// A cache with a bound keeps its results in a ring, the most recent last.
struct Link {
  PyObject base;
  Link* previous;
  Link* next;
  Py_hash_t hash;
  PyObject* key;
  PyObject* result;
};

struct Memoizer {
  Link ring;
  void* strategy;
  int is_typed;
  PyObject* cache;
  Py_ssize_t hits;
  PyObject* function;
  Py_ssize_t bound;  // negative if there is none
  Py_ssize_t misses;
  PyObject* others[3];
  PyObject* dict;
};

}  // namespace

bool is_twister(PyTypeObject* type) {
  while (type && !is_library_type(type, "_random.Random", "_random")) type = type->tp_base;
  return type && type->tp_basicsize == sizeof(Twister);
}

int64_t random_word(PyObject* twister) { return as<Twister>(twister)->next(); }

double random_fraction(PyObject* twister) {
  int64_t high = random_word(twister) >> 5;
  return static_cast<double>(high << 26 | random_word(twister) >> 6) * 0x1p-53;
}

bool is_memoizer(PyTypeObject* type) {
  return is_library_type(type, "functools._lru_cache_wrapper", "_functools") &&
         type->tp_dictoffset == offsetof(Memoizer, dict);
}

PyObject* recall(PyObject* object, uint64_t raw, PyObject** args, intptr_t count) {
  auto* memoizer = as<Memoizer>(object);
  if (memoizer->is_typed || !memoizer->cache) return nullptr;
  // One int or string is its own key.
  bool alone = count == 1 && (raw || PyLong_CheckExact(args[0]) || PyUnicode_CheckExact(args[0]));
  intptr_t entry = !alone ? dict_find_tuple(memoizer->cache, raw, args, count)
                   : raw  ? dict_find_int(memoizer->cache, reinterpret_cast<int64_t>(args[0]))
                          : dict_find(memoizer->cache, args[0]);
  if (entry <= kDeclined) return nullptr;
  memoizer->hits++;
  PyObject* value = *reinterpret_cast<PyObject**>(entry);
  if (memoizer->bound < 0) return value;
  Link* link = as<Link>(value);
  link->previous->next = link->next;
  link->next->previous = link->previous;
  link->previous = std::exchange(memoizer->ring.previous, link);
  link->previous->next = link;
  link->next = &memoizer->ring;
  return link->result;
}

PyObject* default_value(PyObject* dict) {
  auto* factory = as<PyTypeObject>(as<DefaultDict>(dict)->factory);
  return factory == &PyLong_Type    ? box_int(0)
         : factory == &PyList_Type  ? new_list(nullptr, 0)
         : factory == &PyFloat_Type ? box_float(0)
         : factory == &PySet_Type   ? new_set(factory)
         : factory == &PyDict_Type  ? new_dict(nullptr, 0)
                                    : nullptr;
}

}  // namespace ktjit::cpython
