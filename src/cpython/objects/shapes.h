// Objects that compiled code keeps as their fields, and how each kind is made from those.
#pragma once

#include <array>
#include <cstdint>

#include "cpython/python.h"

namespace ktjit::cpython {

struct Shape {
  enum class Kind : uint8_t {
    Tuple,             // the items; `type` may be a named tuple class
    List,              // the items
    Dict,              // keys and values in turn; the keys are distinct strings
    Instance,          // the attributes in the order of their first stores, at `offsets`
    Unsigned,          // an int in 0 .. 2**64 - 1: its bits, as a signed number
    Arithmetic,        // an int: the two operands of the operator in `offsets`
    Slice,             // start, stop, step
    Range,             // start, stop, step
    Cell,              // the content, or absent()
    Method,            // function, self
    BoundBuiltin,      // a method descriptor, self
    Function,          // code, the function that made it, closure or absent(), defaults or absent()
    Generator,         // one that has not started: its function, then its locals
    RangeIterator,     // next value, stop, step
    SequenceIterator,  // sequence, next index
    ReversedList,      // list, next index
    Enumerate,         // iterator, next index, the item that it keeps alive
    Zip,     // the iterators, then the items that it keeps alive; `offsets` says if strict
    CPart,   // ctypes data within other data: the whole, the address, the index
    Scalar,  // a NumPy scalar: its value, as an int or a float
  };
  static constexpr int kMaxAttributes = 30;

  Kind kind = Kind::Tuple;
  PyTypeObject* type = nullptr;  // null for iterators, whose class follows from their sequence
  std::array<int16_t, kMaxAttributes> offsets{};
  uint32_t unit = 0;     // of a generator: who knows its code
  int32_t position = 0;  // and where it starts

  // Of a function: its module's name, if its builtins are those of its maker. An edge keeps it.
  PyObject* module = nullptr;
  bool operator==(const Shape&) const = default;
};

// Takes over the references in `fields`. Runs no foreign code and does not fail.
PyObject* build(const Shape& shape, PyObject** fields, intptr_t count);

}  // namespace ktjit::cpython
