// CPython's public API, and references whose ownership is in their type.
#pragma once

#include <Python.h>

#include <string_view>
#include <utility>

struct _PyInterpreterFrame;  // NOLINT(bugprone-reserved-identifier)

namespace ktjit::cpython {

using Frame = _PyInterpreterFrame;

template <class T>
PyObject* as_object(T* pointer) {
  return reinterpret_cast<PyObject*>(pointer);
}

template <class T>
T* as(PyObject* object) {
  return reinterpret_cast<T*>(object);
}

// One owned reference, or null.
class Ref {
 public:
  Ref() = default;
  explicit Ref(PyObject* owned) : object_(owned) {}
  static Ref borrow(PyObject* object) { return Ref(Py_XNewRef(object)); }
  Ref(Ref&& other) noexcept : object_(other.release()) {}
  Ref& operator=(Ref&& other) noexcept {
    Py_XSETREF(object_, other.release());
    return *this;
  }
  ~Ref() { Py_XDECREF(object_); }

  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  PyObject* object_ = nullptr;
};

// Compiled code never holds a null reference. These immortal objects take its place.
PyObject* absent();  // an unbound local, an empty stack slot, the end of an iteration
PyObject* no_box();  // a number that has no object yet

bool is_immortal(PyObject* object);

// The text of a str. It is empty if the str cannot be encoded.
std::string_view text_of(PyObject* string);

// An interned name that lives for good. `_Py_ID` would read a table that moves between releases.
#define KTJIT_NAME(text)                                      \
  ([] {                                                       \
    static PyObject* name = PyUnicode_InternFromString(text); \
    return name;                                              \
  }())

}  // namespace ktjit::cpython
