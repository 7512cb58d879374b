// The rest of an instruction whose call was inlined, once the interpreter has finished the callee.
#pragma once

#include "cpython/code/bytecode.h"
#include "jit/ir/state.h"

namespace ktjit::runtime {

// Takes over `result`, which is null if the callee raised. Leaves the frame's stack as the
// instruction would. Gives the next instruction, or -1 if an error is set. `callee` is needed only
// for an operator.
int complete_call(cpython::Frame* frame, const cpython::Bytecode& bytecode,
                  const ir::FrameState& waiting, PyObject* result, PyObject* callee);

}  // namespace ktjit::runtime
