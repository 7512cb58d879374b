// A program's modules die in a collection that walks the list of all objects about nine times, and
// in a large heap each step misses the cache. In the order of their addresses, none does.
//
// Each of the collections before that one shuffles what survives it. A piece of garbage that is
// left for it has the list sorted when it dies.
#include "cpython/farewell.h"

#include <array>
#include <bit>
#include <map>

#include "cpython/heap.h"
#include "support/arena.h"

namespace ktjit::cpython {
namespace {

constexpr size_t kLeastArenas = 16;
constexpr int kShufflingCollections = 2;
constexpr uintptr_t kRegion = 1 << 20;
// A bit for each place in a region at which an object can start.
using Starts = std::array<uint64_t, kRegion / 8 / 64>;

void append(PyGC_Head* list, PyGC_Head* link) {
  PyGC_Head* last = _PyGCHead_PREV(list);
  _PyGCHead_SET_NEXT(last, link);
  _PyGCHead_SET_PREV(link, last);
  _PyGCHead_SET_NEXT(link, list);
  _PyGCHead_SET_PREV(list, link);
}

// Only for these does anything show of their place in the list, so they keep their order.
bool is_seen_dying(PyObject* object) {
  Py_ssize_t references = Py_TYPE(object)->tp_weaklistoffset;
  return Py_TYPE(object)->tp_finalize || Py_TYPE(object)->tp_del || PyWeakref_Check(object) ||
         (references && field_at(object, static_cast<int>(references))) ||
         (Py_TYPE(object)->tp_flags & Py_TPFLAGS_TYPE_SUBCLASS) || PyModule_Check(object);
}

void sort(PyGC_Head* list) {
  std::map<uintptr_t, Starts> regions;
  std::vector<PyGC_Head*> seen;
  for (PyGC_Head* link = _PyGCHead_NEXT(list); link != list; link = _PyGCHead_NEXT(link)) {
    if (is_seen_dying(_Py_FROM_GC(link))) {
      seen.push_back(link);
      continue;
    }
    auto address = reinterpret_cast<uintptr_t>(link);
    regions[address / kRegion][address % kRegion / 8 / 64] |= uint64_t{1} << (address / 8 % 64);
  }
  _PyGCHead_SET_NEXT(list, list);
  _PyGCHead_SET_PREV(list, list);
  for (PyGC_Head* link : seen) append(list, link);
  for (const auto& [region, starts] : regions) {
    for (size_t word = 0; word < starts.size(); word++) {
      for (uint64_t rest = starts[word]; rest; rest &= rest - 1) {
        uintptr_t address = region * kRegion + (word * 64 + std::countr_zero(rest)) * 8;
        append(list, reinterpret_cast<PyGC_Head*>(address));
      }
    }
  }
}

void sort_in_next_collection(PyObject* /*trigger*/ = nullptr) {
  static int collections = 0;
  if (collections++)
    finds_memory([] { sort(&heap.collector->generations[NUM_GENERATIONS - 1].head); });
  if (collections > kShufflingCollections) return;
  Ref garbage(PyList_New(0));
  Ref trigger(PyCapsule_New(&heap, nullptr, sort_in_next_collection));
  if (!garbage || !trigger || PyList_Append(garbage.get(), trigger.get()) ||
      PyList_Append(garbage.get(), garbage.get())) {
    PyErr_Clear();
  }
}

}  // namespace

void order_heap_for_exit() {
  if (heap.collector && !heap.collector->debug && heap.blocks &&
      heap.blocks->mgmt.narenas_currently_allocated >= kLeastArenas)
    sort_in_next_collection();
}

}  // namespace ktjit::cpython
