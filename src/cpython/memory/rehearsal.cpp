// Finds out what a release would do by counting references down without freeing, and up again.
#include "cpython/internal.h"
//
#include "cpython/memory/memory.h"
#include "support/arena.h"

namespace ktjit::cpython {
namespace {

// They keep so much of their room for the next time.
constexpr size_t kLastingRoom = 4096;
std::vector<PyObject*>& counted = *new std::vector<PyObject*>;
std::vector<PyObject*>& dying = *new std::vector<PyObject*>;

bool note(std::vector<PyObject*>& list, PyObject* object) {
  bool has_room =
      list.size() < list.capacity() || finds_memory([&] { list.reserve(2 * list.size() + 16); });
  if (has_room) list.push_back(object);
  return has_room;
}

// Not zero if it has to give up.
int count_down(PyObject* object, void* /*unused*/) {
  if (PyUnicode_CheckExact(object) || PyLong_CheckExact(object) || PyFloat_CheckExact(object) ||
      _Py_IsImmortal(object)) {
    return 0;
  }
  if (Py_REFCNT(object) == 1) return dies_loudly(object) || !note(dying, object);
  if (!note(counted, object)) return 1;
  Py_SET_REFCNT(object, Py_REFCNT(object) - 1);
  return 0;
}

}  // namespace

bool would_release_quietly(PyObject** references, intptr_t count) {
  bool is_quiet = true;
  for (intptr_t i = 0; is_quiet && i < count; i++) is_quiet = !count_down(references[i], nullptr);
  while (is_quiet && !dying.empty()) {
    PyObject* object = dying.back();
    dying.pop_back();
    is_quiet =
        !PyObject_IS_GC(object) || !Py_TYPE(object)->tp_traverse(object, count_down, nullptr);
  }
  for (PyObject* object : counted) Py_SET_REFCNT(object, Py_REFCNT(object) + 1);
  for (auto* list : {&counted, &dying}) {
    list->clear();
    if (list->capacity() > kLastingRoom) *list = std::vector<PyObject*>();
  }
  return is_quiet;
}

}  // namespace ktjit::cpython
