#include "runtime/generators.h"

#include "cpython/frame.h"
#include "cpython/generators.h"
#include "runtime/entries.h"
#include "runtime/exits.h"
#include "runtime/policy.h"

namespace ktjit::runtime {
namespace {

using namespace cpython;

// `ready` says that the current frame can go on; if not, an error leaves it.
PySendResult interpret(PyThreadState* thread, bool ready, PyObject** result) {
  PyObject* generator = generator_of(current_frame(thread));
  *result = ready ? evaluate(thread) : abandon_frame(thread);
  return !*result ? PYGEN_ERROR : is_suspended(generator) ? PYGEN_NEXT : PYGEN_RETURN;
}

// The generator's frame is the current one, and keeps the code alive.
inline PySendResult run(PyThreadState* thread, const Version& version, Frame* frame, PyObject** result) {
  const Instruction* instructions = version.code.bytecode.instructions.data();
  x64::Outcome outcome = enter_frame(thread, version, frame);
  if (outcome.exited()) return interpret(thread, finish_in_frame(thread), result);
  *result = outcome.value;
  const Instruction& last = instructions[outcome.instruction - 1];
  if (last.opcode == Opcode::Yield) {
    suspend_generator(thread, generator_of(frame), last.arg);
    return PYGEN_NEXT;
  }
  pop_frame(thread);
  return PYGEN_RETURN;
}

inline PySendResult resume_alone(PyThreadState* thread, PyObject* generator, PyObject* value,
                                 PyObject** result) {
  Frame* frame = resumable_frame(generator, value);
  Code* code = frame ? Engine::find(code_of(frame)) : nullptr;
  if (!code) return resume_interpreted(generator, value, result);
  const Bytecode& bytecode = code->bytecode;
  bool started = has_started(generator);
  int index = started ? bytecode.index_at[position(frame)] : bytecode.first_traced;
  Version* version = code->version_at(index + 1);
  if (!version || !fits(*version, frame)) return resume_interpreted(generator, value, result);
  started ? push_value(frame, Py_NewRef(value)) : set_position(frame, bytecode.instructions[index].offset);
  enter_generator(thread, generator);
  return run(thread, *version, frame, result);
}

// The current frame's delegate has returned `*result`, or has raised.
PySendResult after_delegate(PyThreadState* thread, PyObject** result) {
  Frame* frame = current_frame(thread);
  Code& code = *Engine::find(code_of(frame));
  const Bytecode& bytecode = code.bytecode;
  const Instruction& send = bytecode.instructions[bytecode.index_at[position(frame)]];
  if (!*result) return interpret(thread, unwind(thread, bytecode, send), result);
  push_value(frame, *result);
  set_position(frame, bytecode.instructions[send.target].start);
  Version* version = code.body.holds() && engine->is_open(thread) ? arrive(code, send.target, frame) : nullptr;
  return version && fits(*version, frame) ? run(thread, *version, frame, result)
                                          : interpret(thread, true, result);
}

// A frame that only passes values on need not run. It is linked in, for whoever looks.
PySendResult resume_chain(PyThreadState* thread, PyObject* generator, PyObject* value,
                          PyObject** result) {
  int links = 0;
  for (PyObject* inner = nullptr; (inner = delegate_of(generator)); generator = inner, links++) {
    PyCodeObject* code = code_of(resumable_frame(generator, value));
    if (!Engine::find(code) || Engine::find(code)->is_monitored ||
        thread->py_recursion_remaining <= jit::kMaxInlineDepth + 2) {
      break;
    }
    enter_delegating(thread, generator);
  }
  PySendResult status = resume_alone(thread, generator, value, result);
  for (; links > 0; links--) {
    if (status == PYGEN_NEXT) {
      suspend_delegating(thread);
    } else {
      status = after_delegate(thread, result);
    }
  }
  return status;
}

}  // namespace

PySendResult resume_generator(PyObject* generator, PyObject* value, PyObject** result) {
  PyThreadState* thread = PyThreadState_GetUnchecked();
  if (thread->interp != engine->interpreter || !engine->is_open(thread)) {
    return resume_interpreted(generator, value, result);
  }
  return delegate_of(generator) ? resume_chain(thread, generator, value, result)
                                : resume_alone(thread, generator, value, result);
}

}  // namespace ktjit::runtime
