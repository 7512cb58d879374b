// Builds a Python list for the module's functions to return.
#pragma once

#include "cpython/python.h"

namespace ktjit::runtime {

// Becomes null if anything fails.
class List {
 public:
  void add(PyObject* item) {
    cpython::Ref owned(item);
    if (!item || (list_ && PyList_Append(list_.get(), item) < 0)) list_ = {};
  }
  void add(std::string_view text) {
    add(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
  }
  PyObject* release() { return list_.release(); }

 private:
  cpython::Ref list_{PyList_New(0)};
};

}  // namespace ktjit::runtime
