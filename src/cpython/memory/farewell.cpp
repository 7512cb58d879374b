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

// The standard library's callbacks that only strike an entry from one of its tables.
bool only_keeps_books(PyObject* callback) {
  static constexpr std::string_view kNames[] = {
      "_destroy",
      "clear_locals",
      "_localdummy_destroyed",
      "weakref:WeakKeyDictionary.__init__.<locals>.remove",
      "weakref:WeakValueDictionary.__init__.<locals>.remove",
      "_weakrefset:WeakSet.__init__.<locals>._remove",
      "logging:_removeHandlerRef",
  };
  std::string name;
  if (PyCFunction_Check(callback)) {
    name = as<PyCFunctionObject>(callback)->m_ml->ml_name;
  } else if (PyFunction_Check(callback)) {
    const PyFunctionObject& function = *as<PyFunctionObject>(callback);
    if (!function.func_module || !PyUnicode_Check(function.func_module)) return false;
    name.append(text_of(function.func_module)).append(":").append(text_of(function.func_qualname));
  } else if (std::string_view(Py_TYPE(callback)->tp_name) == "finalize") {
    // `weakref.finalize` does nothing once its exit function has run.
    return _PyType_Lookup(Py_TYPE(callback), KTJIT_NAME("_shutdown")) == Py_True;
  }
  return std::ranges::count(kNames, name);
}

// Sorting changes the order in which objects die, so none may have anything to do then.
bool has_last_words(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  if (PyWeakref_Check(object)) {
    const PyWeakReference& reference = *as<PyWeakReference>(object);
    if (reference.wr_callback && !_Py_IsImmortal(reference.wr_object) &&
        !only_keeps_books(reference.wr_callback)) {
      return true;
    }
  }
  if (!type->tp_finalize && !type->tp_del) return false;
  if (PyGen_CheckExact(object)) return is_suspended(object) && may_catch_closing(object);
  if (PyCoro_CheckExact(object)) return is_suspended(object) || !has_started(object);
  return !std::ranges::count(standard_streams, object) && !has_nothing_to_flush(object);
}

bool sort(PyGC_Head* list) {
  std::map<uintptr_t, Starts> regions;
  for (PyGC_Head* link = _PyGCHead_NEXT(list); link != list; link = _PyGCHead_NEXT(link)) {
    if (has_last_words(_Py_FROM_GC(link))) return false;
    auto address = reinterpret_cast<uintptr_t>(link);
    regions[address / kRegion][address % kRegion / 8 / 64] |= uint64_t{1} << (address / 8 % 64);
  }
  _PyGCHead_SET_NEXT(list, list);
  _PyGCHead_SET_PREV(list, list);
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
