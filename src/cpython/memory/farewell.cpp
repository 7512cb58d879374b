// At exit, CPython's collections walk the list of all objects about twenty times, and in a large
// heap each step misses the cache. That can be a third of a tool's run. Usually all it does is give
// back memory, as the end of the process would.
#include "cpython/memory/heap.h"
//
#include <array>

#include "cpython/memory/farewell.h"
#include "cpython/memory/last_words.h"
#include "support/arena.h"

namespace ktjit::cpython {
namespace {

// Puts all of one list at the start of another.
void move_list(PyGC_Head* from, PyGC_Head* to) {
  if (_PyGCHead_NEXT(from) == from) return;
  auto join = [](PyGC_Head* first, PyGC_Head* second) {
    _PyGCHead_SET_NEXT(first, second);
    _PyGCHead_SET_PREV(second, first);
  };
  join(_PyGCHead_PREV(from), _PyGCHead_NEXT(to));
  join(to, _PyGCHead_NEXT(from));
  join(from, from);
}

// While it lives, emptying the modules frees nothing, and the collections find nothing to walk.
class Abandoned {
 public:
  explicit Abandoned(std::vector<Ref> kept) : kept_(std::move(kept)) {
    for (int age = 0; PyGC_Head& list : lists_) {
      list._gc_next = list._gc_prev = reinterpret_cast<uintptr_t>(&list);
      move_list(&generations_of(*heap.collector)[age++].head, &list);
    }
  }
  ~Abandoned() {
    for (int age = 0; PyGC_Head& list : lists_)
      move_list(&list, &generations_of(*heap.collector)[age++].head);
  }
  Abandoned(const Abandoned&) = delete;
  Abandoned& operator=(const Abandoned&) = delete;

 private:
  std::vector<Ref> kept_;
  std::array<PyGC_Head, NUM_GENERATIONS> lists_{};
};
Abandoned* abandoned = nullptr;

// If the last flush fails, the program's own hook runs, and may make objects with last words.
bool undo_before_hook() {
  static PyMethodDef definition{"unraisablehook",
                                [](PyObject* hook, PyObject* argument) {
                                  delete std::exchange(abandoned, nullptr);
                                  return PySys_SetObject("unraisablehook", hook)
                                             ? nullptr
                                             : PyObject_CallOneArg(hook, argument);
                                },
                                METH_O};
  PyObject* hook = PySys_GetObject("unraisablehook");
  if (!hook || Py_IsNone(hook) || hook == PySys_GetObject("__unraisablehook__")) return true;
  Ref wrapper(PyCFunction_New(&definition, hook));
  return wrapper && !PySys_SetObject("unraisablehook", wrapper.get());
}

}  // namespace

bool abandon_heap() {
  // A debug build counts what is left, and other allocators may check each block that they get
  // back.
  if (found.total_references || !knows_heap() || !heap.is_plain()) return false;
  finds_memory([] {
    std::optional<std::vector<Ref>> roots = roots_of_silent_heap();
    if (roots && undo_before_hook()) abandoned = new Abandoned(std::move(*roots));
  });
  PyErr_Clear();
  return abandoned;
}

}  // namespace ktjit::cpython
