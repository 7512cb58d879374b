// A program's modules die in a collection that walks the list of all objects about nine times, and
// in a large heap each step misses the cache. In the order of their addresses, none does.
//
// Each of the collections before that one shuffles what survives it. A piece of garbage that is
// left for it has the list sorted when it dies.
#include "cpython/internal.h"
//
#include "cpython/memory/farewell.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "cpython/interpreter/generators.h"
#include "cpython/memory/heap.h"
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

// The standard streams, and the buffers and files under them.
std::vector<PyObject*> standard_streams;

// It asks only the `io` module's own classes, so no Python code runs.
bool has_nothing_to_flush(PyObject* file) {
  if (!file || !PyType_HasFeature(Py_TYPE(file), Py_TPFLAGS_IMMUTABLETYPE)) return false;
  std::string_view name = Py_TYPE(file)->tp_name;
  auto part = [&](const char* attribute) {
    Ref value(PyObject_GetAttrString(file, attribute));
    PyErr_Clear();
    return value;
  };
  if (name == "_io.TextIOWrapper") return has_nothing_to_flush(part("buffer").get());
  if (name.starts_with("_io.Buffered")) return has_nothing_to_flush(part("raw").get());
  if (name == "_io.FileIO") return part("closed").get() == Py_True;
  // An attribute of its own could stand in for `close`.
  Ref attributes = name == "_io.StringIO" ? part("__dict__") : Ref();
  return attributes && !PyDict_GET_SIZE(attributes.get());
}

// Each entry of an exception table starts with a set bit, and every generator has one entry.
bool may_catch_closing(PyObject* generator) {
  Ref code(as_object(PyGen_GetCode(as<PyGenObject>(generator))));
  PyObject* table = as<PyCodeObject>(code.get())->co_exceptiontable;
  std::string_view bytes(PyBytes_AS_STRING(table), PyBytes_GET_SIZE(table));
  return is_delegating(generator) ||
         std::ranges::count_if(bytes, [](char byte) { return byte & 0x80; }) > 1;
}

// Sorting changes the order in which objects die, so none may have anything to do then.
bool has_last_words(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  if (PyWeakref_Check(object) && as<PyWeakReference>(object)->wr_callback) {
    // One that the collector does not track has no place to keep. What `threading.local` watches
    // belongs to the thread, and dies with that.
    PyObject* referent = as<PyWeakReference>(object)->wr_object;
    bool is_threads = std::string_view(Py_TYPE(referent)->tp_name) == "_thread._localdummy";
    if (!_Py_IsImmortal(referent) && !PyObject_GC_IsTracked(referent) && !is_threads) return true;
  }
  if (!type->tp_finalize && !type->tp_del) return false;
  if (PyGen_CheckExact(object)) return is_suspended(object) && may_catch_closing(object);
  if (PyCoro_CheckExact(object)) return is_suspended(object) || !has_started(object);
  return !std::ranges::count(standard_streams, object) && !has_nothing_to_flush(object);
}

// Weak references have their callbacks called in the order of their objects.
bool keeps_its_place(PyObject* object) {
  Py_ssize_t references = Py_TYPE(object)->tp_weaklistoffset;
  return references && field_at(object, references);
}

bool sort(PyGC_Head* list) {
  std::map<uintptr_t, Starts> regions;
  std::vector<PyGC_Head*> seen;
  for (PyGC_Head* link = _PyGCHead_NEXT(list); link != list; link = _PyGCHead_NEXT(link)) {
    if (has_last_words(_Py_FROM_GC(link))) return false;
    if (keeps_its_place(_Py_FROM_GC(link))) {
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
  return true;
}

void sort_in_next_collection(PyObject* /*trigger*/ = nullptr) {
  static int collections = 0;
  bool goes_on = !collections++;
  if (!goes_on)
    finds_memory(
        [&] { goes_on = sort(&generations_of(*heap.collector)[NUM_GENERATIONS - 1].head); });
  if (!goes_on || collections > kShufflingCollections) return;
  Ref garbage(PyList_New(0));
  Ref trigger(PyCapsule_New(&heap, nullptr, sort_in_next_collection));
  if (!garbage || !trigger || PyList_Append(garbage.get(), trigger.get()) ||
      PyList_Append(garbage.get(), garbage.get())) {
    PyErr_Clear();
  }
}

}  // namespace

void order_heap_for_exit() {
  if (!heap.collector || heap.collector->debug || !heap.blocks ||
      heap.blocks->mgmt.narenas_currently_allocated < kLeastArenas)
    return;
  for (const char* name : {"__stdin__", "__stdout__", "__stderr__"}) {
    Ref stream = Ref::borrow(PySys_GetObject(name));
    for (const char* part : {"buffer", "raw", "name"}) {
      if (!stream) break;
      finds_memory([&] { standard_streams.push_back(stream.get()); });
      stream = Ref(PyObject_GetAttrString(stream.get(), part));
    }
    PyErr_Clear();
  }
  // A callback would be told of the garbage, and what is frozen may have last words.
  Ref module(PyImport_GetModule(KTJIT_NAME("gc")));
  Ref callbacks(module ? PyObject_GetAttrString(module.get(), "callbacks") : nullptr);
  Ref frozen(callbacks ? PyObject_CallMethod(module.get(), "get_freeze_count", nullptr) : nullptr);
  if (!module || (frozen && PyObject_Not(callbacks.get()) == 1 && PyObject_Not(frozen.get()) == 1))
    sort_in_next_collection();
  PyErr_Clear();
}

}  // namespace ktjit::cpython
