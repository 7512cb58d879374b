// The front end's picture of the interpreter's state along one path through the code.
#pragma once

#include <span>
#include <vector>

#include "cpython/objects/shapes.h"
#include "jit/ir/graph.h"

namespace ktjit::frontend {

using cpython::Shape;
using ir::Instr;

// One Python object. Slots and fields that hold the same object point at the same Value, so what is
// learned about it, and the box that it is given, reach them all.
//
//   an object          `object`
//   a number           `raw`, and `object` if it has a box
//   a lazy number      `object` is a box, or no_box() if `raw` is all there is. Without a `type` it
//                      may also be any other object, and `raw` then means nothing.
//   a virtual object   `shape` and `fields`
//   a kept local       nothing: it has not been read from its frame
struct Value {
  Instr* object = nullptr;
  Instr* raw = nullptr;
  PyTypeObject* type = nullptr;  // exact
  PyObject* constant = nullptr;
  const Shape* shape = nullptr;
  std::span<Value*> fields;
  bool lazy = false;
  bool maybe_absent = false;
  bool kept = false;
  bool unchanged = false;  // at a back edge: it is what it was at the loop's header

  // For whichever walk over the values has this stamp.
  uint32_t stamp = 0;
  union {
    Value* twin = nullptr;
    void* note;
    uint32_t count;
  };

  bool is(Shape::Kind kind) const { return shape && shape->kind == kind; }
  bool is_absent() const { return constant == cpython::absent(); }
  bool has_object() const { return object && !lazy; }
  bool is_number() const { return raw && type; }
  // False for bools and cached ints, whose objects follow from their values.
  bool has_identity() const;
  // Whether making its object twice would show.
  bool is_unmade() const { return !kept && !has_object() && has_identity(); }
};

struct Slot {
  Value* value = nullptr;
  bool stored = false;  // its frame is pushed and holds it
};

struct Path {
  ir::Block* block = nullptr;
  // For each activation, outermost first: its function, its locals and its stack.
  std::vector<Slot> slots;
  int pushed = 0;  // how many activations have their frames pushed
};

}  // namespace ktjit::frontend
