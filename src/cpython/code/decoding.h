// What the decoder shares with each release's part of it.
#pragma once

#include "cpython/internal.h"
//
#include "cpython/generic.h"

namespace ktjit::cpython {

// One instruction on its way from a release's opcode to the neutral set.
struct Decoding {
  PyCodeObject* code;
  int opcode;
  int arg;
  int end;  // the code unit after the instruction and its caches
  Instruction& out;

  Decoding& is(Opcode neutral, int pops, int pushes, GenericForm generic = nullptr) {
    out.opcode = neutral;
    out.reads = out.pops = pops;
    out.pushes = pushes;
    out.generic = generic;
    return *this;
  }
  Decoding& generic(GenericForm form, int pops, int pushes) {
    return is(Opcode::Generic, pops, pushes, form);
  }
  Decoding& reading(int operands) { return out.reads = operands, *this; }
  Decoding& with_arg(int value) { return out.arg = value, *this; }
  Decoding& with_second(int value) { return out.second = value, *this; }
  Decoding& with_pair() { return with_arg(arg >> 4).with_second(arg & 15); }
  Decoding& with(PyObject* object) { return out.object = object, *this; }
  Decoding& named(int index) { return with_item(code->co_names, index); }
  Decoding& with_constant() { return with_item(code->co_consts, arg); }
  Decoding& to(int unit) { return out.target = unit, *this; }
  Decoding& boolean() { return out.gives_bool = true, *this; }
  Decoding& reraising() { return out.reraises = true, *this; }
  Decoding& releasing_forward() { return out.forward_release = true, *this; }
  // Releases operands as the binary operators do.
  Decoding& operating() { return out.forward_release = release::kOperatorsReleaseForward, *this; }
  Decoding& declining() { return out.may_decline = true, *this; }
  Decoding& stepping() { return out.cursor = release::kCursorSlots, *this; }
  // The start of `yield from`.
  Decoding& delegating() {
    return is(Opcode::GetAwaitable, 1, 1, generic::get_delegate).with_second(0);
  }

 private:
  Decoding& with_item(PyObject* tuple, int index) {
    if (index >= PyTuple_GET_SIZE(tuple)) return is(Opcode::Unsupported, 0, 0);
    return with(PyTuple_GET_ITEM(tuple, index));
  }
};

namespace release {
// Decodes the opcodes that this release does not share with the others. False for the rest.
bool decode(Decoding& instruction);
}  // namespace release

}  // namespace ktjit::cpython
