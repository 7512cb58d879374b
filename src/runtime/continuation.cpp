#include "runtime/continuation.h"

#include <algorithm>
#include <vector>

#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/generators.h"

namespace ktjit::runtime {
namespace {

using namespace cpython;
using ir::Continuation;

struct Replay {
  vectorcallfunc entry;
  PyObject* result;
};
Replay replay;

// What follows an unusual result, such as NotImplemented, is CPython's business. So the generic
// form runs after all, and the method that has already run gives its result again without running.
PyObject* run_again(const Instruction& instruction, std::vector<PyObject*> operands, Ref result,
                    PyObject* callee) {
  vectorcallfunc& entry = as<PyFunctionObject>(callee)->vectorcall;
  vectorcallfunc once = [](PyObject* function, PyObject* const*, size_t, PyObject*) {
    as<PyFunctionObject>(function)->vectorcall = replay.entry;
    return Py_NewRef(replay.result);
  };
  replay = {std::exchange(entry, once), result.get()};
  vectorcallfunc original = replay.entry;
  PyObject* outcome = instruction.generic(instruction, operands.data());
  if (entry == once) entry = original;
  return outcome;
}

bool is_final(const Instruction& instruction, PyObject* first_operand, PyObject* result) {
  if (instruction.opcode == Opcode::Call || instruction.opcode == Opcode::CallKeywords) {
    return as_object(Py_TYPE(result)) == first_operand;
  }
  return instruction.gives_bool ? PyBool_Check(result) : result != Py_NotImplemented;
}

Ref outcome_of(const Instruction& instruction, Continuation continuation,
               const std::vector<PyObject*>& operands, Ref result, PyObject* callee) {
  if (continuation == Continuation::Init) {
    if (Py_IsNone(result.get())) return Ref::borrow(operands.back());
    return Ref(PyErr_Format(PyExc_TypeError, "__init__() should return None, not '%.200s'",
                            Py_TYPE(result.get())->tp_name));
  }
  if (continuation != Continuation::Operator) return result;
  if (!is_final(instruction, operands[0], result.get())) {
    return Ref(run_again(instruction, operands, std::move(result), callee));
  }
  bool inverts = instruction.opcode == Opcode::Contains && instruction.arg;
  return inverts ? Ref(Py_IsTrue(result.get()) ? Py_False : Py_True) : std::move(result);
}

}  // namespace

int complete_call(Frame* frame, const Bytecode& bytecode, const ir::FrameState& waiting,
                  PyObject* result, PyObject* callee) {
  const Instruction& instruction = bytecode.instructions[waiting.index];
  if (waiting.continuation == Continuation::Resume) {
    bool yielded = is_suspended(peek_slot(frame, depth(frame) - 1 - instruction.cursor));
    if (instruction.opcode == Opcode::Call) {
      if (result && !yielded) stop_iteration(Ref(std::exchange(result, nullptr)).get());
      ir::FrameState call{.index = waiting.index,
                          .operands = static_cast<uint8_t>(instruction.pops)};
      return complete_call(frame, bytecode, call, result, callee);
    }
    if (!result) return -1;
    push_value(frame, result);
    return yielded ? waiting.index + 1 : instruction.taking_result();
  }
  std::vector<PyObject*> operands(waiting.operands);
  for (size_t i = operands.size(); i-- > 0;) operands[i] = pop_value(frame);
  Ref outcome =
      result ? outcome_of(instruction, waiting.continuation, operands, Ref(result), callee) : Ref();
  bool succeeded = static_cast<bool>(outcome);
  if (waiting.continuation == Continuation::Discard) outcome = {};
  if (!instruction.forward_release) std::ranges::reverse(operands);
  for (PyObject* operand : operands) Py_DECREF(operand);
  bool awaited = waiting.continuation == Continuation::Await;
  if (awaited) push_value(frame, Py_None);
  if (awaited && bytecode.awaiting(waiting.index)->cursor) push_value(frame, absent());
  if (outcome) push_value(frame, outcome.release());
  return !succeeded ? -1 : awaited ? bytecode.awaiting(waiting.index)->target : waiting.index + 1;
}

}  // namespace ktjit::runtime
