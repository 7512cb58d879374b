#include "runtime/generators.h"

#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/generators.h"
#include "runtime/entries.h"
#include "runtime/exits.h"
#include "runtime/policy.h"

namespace ktjit::runtime {
namespace {

using namespace cpython;

// `ready` says that the current frame can go on; if not, an error leaves it.
[[gnu::noinline]] PySendResult interpret(PyThreadState* thread, bool ready, PyObject** result) {
  PyObject* generator = generator_of(current_frame(thread));
  *result = ready ? evaluate(thread) : abandon_frame(thread);
  return !*result ? PYGEN_ERROR : is_suspended(generator) ? PYGEN_NEXT : PYGEN_RETURN;
}

// The generator's frame is the current one, and its slots are owned.
[[gnu::always_inline]] inline PySendResult run(PyThreadState* thread, const void* code,
                                               Frame* frame, PyObject** result) {
  x64::Outcome outcome = engine->stubs.enter_frame(thread, code, function_of(frame));
  if (outcome.exited()) [[unlikely]]
    return interpret(thread, finish_in_frame(thread), result);
  *result = outcome.value;
  if (outcome.leaving() == jit::Leaving::Return) {
    finish_generator(thread);
    return PYGEN_RETURN;
  }
  suspend_generator(thread, generator_of(frame), outcome.leaving() == jit::Leaving::Delegate);
  return PYGEN_NEXT;
}

// Finding a frame's version takes a long chain of loads, so the answer is kept by where the frame
// stands in its code.
struct Shortcut {
  const void* position = nullptr;
  const Version* version = nullptr;
  const void* code = nullptr;
  PyObject* globals = nullptr;
  PyObject* builtins = nullptr;
  const Bytecode* bytecode = nullptr;
  int index = 0;
  bool has_cursors = false;
  bool in_handler = false;  // where the stack may hold a position
};
std::array<Shortcut, 256> shortcuts;

Shortcut& shortcut_for(const void* position) {
  return shortcuts[reinterpret_cast<uintptr_t>(position) / 2 * 0x9E3779B97F4A7C15 >> 56];
}

[[gnu::noinline]] bool find_version(Shortcut& shortcut, Frame* frame, bool started) {
  Code* code = Engine::find(code_of(frame));
  if (!code) return false;
  int resume = started ? code->bytecode.index_at[position(frame)] : code->bytecode.first_traced;
  Version* version = code->version_at(resume + 1);
  if (!version || !fits(*version, frame)) return false;
  shortcut = {address_of_position(frame),
              version,
              version->compiled.code.start,
              globals_of(frame),
              builtins_of(frame),
              &code->bytecode,
              resume + 1,
              code->bytecode.instructions[resume + 1].cursors != 0,
              code->flow.blocks[code->flow.block_of[resume]].in_handler};
  return true;
}

[[gnu::always_inline]] inline PySendResult resume_alone(PyThreadState* thread, PyObject* generator,
                                                        PyObject* value, PyObject** result) {
  Frame* frame = resumable_frame(generator, value);
  if (!frame) [[unlikely]]
    return resume_interpreted(generator, value, result);
  bool started = has_started(generator);
  Shortcut& shortcut = shortcut_for(address_of_position(frame));
  bool known = shortcut.position == address_of_position(frame) &&
               shortcut.globals == globals_of(frame) && shortcut.builtins == builtins_of(frame);
  if (!known && !find_version(shortcut, frame, started)) [[unlikely]] {
    return resume_interpreted(generator, value, result);
  }
  if (shortcut.has_cursors && !clear_cursors(frame, *shortcut.bytecode, shortcut.index))
      [[unlikely]] {
    return resume_interpreted(generator, value, result);
  }
  if (started) {
    if (shortcut.in_handler) [[unlikely]]
      own_slots(frame, code_of(frame)->co_nlocalsplus);
    push_object(frame, Py_NewRef(value));
  }
  enter_generator(thread, generator);
  return run(thread, shortcut.code, frame, result);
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
  Version* version =
      code.body.holds() && engine->is_open(thread) ? arrive(code, send.target, frame) : nullptr;
  if (!version || !fits(*version, frame) || !clear_cursors(frame, bytecode, send.target))
    return interpret(thread, true, result);
  own_slots(frame, bytecode.locals);
  return run(thread, version->compiled.code.start, frame, result);
}

// A tool that began to listen while the delegate ran must see the current frame yield `*result`.
PySendResult yield_in_view(PyThreadState* thread, PyObject** result) {
  Frame* frame = current_frame(thread);
  const Bytecode& bytecode = Engine::find(code_of(frame))->bytecode;
  push_value(frame, *result);
  set_position(frame, bytecode.instructions[bytecode.index_at[position(frame)] + 1].start);
  return interpret(thread, true, result);
}

// A frame that only passes values on need not run. It is linked in, for whoever looks.
[[gnu::noinline]] PySendResult resume_chain(PyThreadState* thread, PyObject* generator,
                                            PyObject* value, PyObject** result) {
  auto is_unwatched = [](PyCodeObject* code) {
    return Engine::find(code) && !Engine::find(code)->is_monitored;
  };
  int links = 0;
  uint32_t tools = engine->tool_changes;
  PySendResult status =
      resume_alone(thread, enter_delegating(thread, generator, is_unwatched, links), value, result);
  for (; links > 0; links--) {
    if (status != PYGEN_NEXT) {
      status = after_delegate(thread, result);
    } else if (tools == engine->tool_changes && engine->reconcile(thread)) {
      suspend_delegating(thread, links);
      break;
    } else {
      status = yield_in_view(thread, result);
    }
  }
  return status;
}

}  // namespace

void forget_resumes(const Version& version) {
  for (Shortcut& shortcut : shortcuts) {
    if (shortcut.version == &version) shortcut = {};
  }
}

PySendResult resume_generator(PyObject* generator, PyObject* value, PyObject** result) {
  PyThreadState* thread = PyThreadState_GetUnchecked();
  if (thread->interp != engine->interpreter || !engine->is_open(thread)) [[unlikely]] {
    return resume_interpreted(generator, value, result);
  }
  return is_delegating(generator) ? resume_chain(thread, generator, value, result)
                                  : resume_alone(thread, generator, value, result);
}

}  // namespace ktjit::runtime
