#include "runtime/generators.h"

#include "cpython/interpreter/chains.h"
#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/generators.h"
#include "cpython/interpreter/unwinding.h"
#include "cpython/memory/memory.h"
#include "runtime/entries.h"
#include "runtime/exits.h"
#include "runtime/policy.h"

namespace ktjit::runtime {
namespace {

using namespace cpython;
using jit::Leaving;

// Beside CPython's three results: the current frame waits to send None to its delegate.
constexpr auto kStartsDelegate = static_cast<PySendResult>(-2);

// `ready` says that the current frame can go on; if not, an error leaves it.
[[gnu::noinline]] PySendResult interpret(PyThreadState* thread, bool ready, PyObject** result) {
  PyObject* generator = generator_of(current_frame(thread));
  *result = interpret_frame(thread, ready);
  return !*result ? PYGEN_ERROR : is_suspended(generator) ? PYGEN_NEXT : PYGEN_RETURN;
}

// Does what a version has left to be done with the current frame.
[[gnu::always_inline]] inline PySendResult conclude(PyThreadState* thread, Frame* frame,
                                                    x64::Outcome outcome, PyObject** result) {
  if (outcome.exited()) [[unlikely]]
    return interpret(thread, finish_in_frame(thread), result);
  *result = outcome.value;
  if (outcome.leaving() == Leaving::Start) return kStartsDelegate;
  if (outcome.leaving() == Leaving::Return) {
    finish_generator(thread);
    return PYGEN_RETURN;
  }
  suspend_generator(thread, generator_of(frame), outcome.leaving() == Leaving::Delegate);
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
  bool escapes = false;
};
std::array<Shortcut, 256> shortcuts;

Shortcut& shortcut_at(const void* position) {
  return shortcuts[reinterpret_cast<uintptr_t>(position) / 2 * 0x9E3779B97F4A7C15 >> 56];
}

[[gnu::noinline]] bool find_version(Shortcut& shortcut, Frame* frame) {
  Code* code = Engine::find(code_of(frame));
  if (!code) return false;
  const Bytecode& bytecode = code->bytecode;
  int at =
      has_started(generator_of(frame)) ? bytecode.index_at[position(frame)] : bytecode.first_traced;
  const Instruction& instruction = bytecode.instructions[at];
  int next = instruction.opcode == Opcode::Send ? instruction.target : at + 1;
  Version* version = code->version_at(next);
  if (!version || !fits(*version, frame)) return false;
  shortcut = {address_of_position(frame),
              version,
              version->compiled.code.start,
              globals_of(frame),
              builtins_of(frame),
              &bytecode,
              next,
              bytecode.instructions[next].cursors != 0,
              code->flow.blocks[code->flow.block_of[at]].in_handler,
              version->compiled.assumptions.escapes};
  return true;
}

// How a frame goes on that is suspended, or whose delegate has returned. Null if it is interpreted.
[[gnu::always_inline]] inline const Shortcut* shortcut_for(Frame* frame) {
  if (!frame) [[unlikely]]
    return nullptr;
  Shortcut& shortcut = shortcut_at(address_of_position(frame));
  bool known = shortcut.position == address_of_position(frame) &&
               shortcut.globals == globals_of(frame) && shortcut.builtins == builtins_of(frame);
  if (!known && !find_version(shortcut, frame)) [[unlikely]]
    return nullptr;
  if (shortcut.has_cursors && !clear_cursors(frame, *shortcut.bytecode, shortcut.index))
      [[unlikely]] {
    return nullptr;
  }
  return &shortcut;
}

[[gnu::always_inline]] inline void give(const Shortcut& shortcut, Frame* frame, PyObject* owned) {
  if (shortcut.in_handler) [[unlikely]]
    own_slots(frame, code_of(frame)->co_nlocalsplus);
  push_object(frame, owned);
}

[[gnu::always_inline]] inline void enter(PyThreadState* thread, const Shortcut& shortcut,
                                         PyObject* generator, PyObject* value) {
  if (has_started(generator)) give(shortcut, frame_of(generator), Py_NewRef(value));
  enter_generator(thread, generator);
}

// The frame is the current one.
[[gnu::always_inline]] inline x64::Outcome run(PyThreadState* thread, const Shortcut& shortcut,
                                               Frame* frame) {
  return engine->stubs.enter_frame(thread, shortcut.code, function_of(frame));
}

[[gnu::always_inline]] inline PySendResult resume_alone(PyThreadState* thread, PyObject* generator,
                                                        PyObject* value, PyObject** result) {
  Frame* frame = resumable_frame(generator, value);
  const Shortcut* shortcut = shortcut_for(frame);
  if (!shortcut) [[unlikely]]
    return resume_interpreted(generator, value, result);
  enter(thread, *shortcut, generator, value);
  return conclude(thread, frame, run(thread, *shortcut, frame), result);
}

// The current frame's delegate has returned `*result`, or has raised.
PySendResult after_delegate(PyThreadState* thread, PyObject** result) {
  Frame* frame = current_frame(thread);
  Code& code = *Engine::find(code_of(frame));
  const Bytecode& bytecode = code.bytecode;
  const Instruction& send = bytecode.instructions[bytecode.index_at[position(frame)]];
  if (!*result) return interpret(thread, unwind(thread, bytecode, send), result);
  bool is_open = code.body.holds() && engine->is_open(thread);
  if (const Shortcut* shortcut = is_open ? shortcut_for(frame) : nullptr) {
    give(*shortcut, frame, *result);
    return conclude(thread, frame, run(thread, *shortcut, frame), result);
  }
  push_value(frame, *result);
  set_position(frame, bytecode.instructions[send.target].start);
  if (is_open) arrive(code, send.target, frame);
  return interpret(thread, true, result);
}

// A tool that began to listen while the delegate ran must see the current frame yield `*result`.
PySendResult yield_in_view(PyThreadState* thread, PyObject** result) {
  Frame* frame = current_frame(thread);
  const Bytecode& bytecode = Engine::find(code_of(frame))->bytecode;
  push_value(frame, *result);
  set_position(frame, bytecode.instructions[bytecode.index_at[position(frame)] + 1].start);
  return interpret(thread, true, result);
}

bool is_unwatched(PyCodeObject* code) {
  return Engine::find(code) && !Engine::find(code)->is_monitored;
}

// A frame that only passes values on need not run. It is linked in, for whoever looks.
class Links {
 public:
  explicit Links(PyThreadState* thread, size_t count = 0)
      : thread_(thread), count_(static_cast<int>(count)) {}

  PySendResult send(PyObject* generator, PyObject* value, PyObject** result) {
    PyObject* leaf = enter_delegating(thread_, generator, is_unwatched, count_);
    return resume_alone(thread_, leaf, value, result);
  }

  // Hands what the innermost generator has done to those that wait.
  [[gnu::noinline]] PySendResult finish(PySendResult status, PyObject** result) {
    while (count_ || status == kStartsDelegate) {
      if (status == kStartsDelegate) {
        count_++;
        PyObject* delegate = delegate_of(current_frame(thread_));
        status = engine->is_open(thread_) ? send(delegate, Py_None, result)
                                          : resume_interpreted(delegate, Py_None, result);
      } else if (status == PYGEN_NEXT && tools_ == engine->tool_changes &&
                 engine->reconcile(thread_)) {
        suspend_delegating(thread_, std::exchange(count_, 0));
      } else {
        count_--;
        status = (status == PYGEN_NEXT ? yield_in_view : after_delegate)(thread_, result);
      }
    }
    return status;
  }

 private:
  PyThreadState* thread_;
  int count_;
  uint32_t tools_ = engine->tool_changes;
};

// Runs the leaf of a chain while the frames above it stay suspended. Code that does not escape
// cannot tell, so they are linked in only when something else is to run.
class Descent {
 public:
  Descent(PyThreadState* thread, PyObject* root)
      : thread_(thread), chain_(chain_from(thread, root)) {}

  // False if the leaf cannot run like that.
  bool start(PyObject* value) {
    while (is_delegating(chain_.leaf)) {
      Frame* frame = frame_of(chain_.leaf);
      if (!PyGen_CheckExact(delegate_of(frame)) || !has_room() || !is_unwatched(code_of(frame)))
        return false;
      chain_.descend(delegate_of(frame));
    }
    if (!has_room() || !is_quiet(resumable_frame(chain_.leaf, value))) return false;
    enter(thread_, *next_, chain_.leaf, value);
    return true;
  }

  PySendResult go_on(PyObject** result) {
    while (true) {
      Frame* frame = frame_of(chain_.leaf);
      int depth = static_cast<int>(chain_.depth);
      unlinked_generators = depth;
      thread_->py_recursion_remaining -= depth;
      x64::Outcome outcome = run(thread_, *next_, frame);
      thread_->py_recursion_remaining += depth;
      unlinked_generators = 0;
      if (!outcome.exited()) {
        Leaving how = outcome.leaving();
        if (how == Leaving::Yield || how == Leaving::Delegate)
          return conclude(thread_, frame, outcome, result);
        if (how == Leaving::Start && descend(delegate_of(frame))) continue;
        if (how == Leaving::Return && chain_.depth && finish_generator_quietly(thread_)) {
          if (ascend(*result = outcome.value)) continue;
          return go_on_linked(result);
        }
      }
      Links links = link(chain_.depth);
      return links.finish(conclude(thread_, frame, outcome, result), result);
    }
  }

 private:
  bool has_room() const {
    static_assert(kSpareCalls > jit::kMaxInlineDepth + 1);
    return chain_.depth < Chain::kCapacity &&
           static_cast<int>(chain_.depth) + kSpareCalls < thread_->py_recursion_remaining;
  }

  bool is_quiet(Frame* frame) { return (next_ = shortcut_for(frame)) && !next_->escapes; }

  bool descend(PyObject* delegate) {
    // A recursion may have no loop, and yield nothing for long.
    if (monitoring::has_work(thread_)) return false;
    if (!has_room() || is_delegating(delegate) || !is_quiet(resumable_frame(delegate, Py_None)))
      return false;
    suspend_delegating(thread_, 1);
    chain_.descend(delegate);
    enter(thread_, *next_, delegate, Py_None);
    return true;
  }

  // Enters the generator that has waited for this result. False if it cannot take it quietly.
  bool ascend(PyObject* result) {
    chain_.ascend();
    enter_waiting(thread_, chain_.leaf);
    if (!deferred_releases().empty() || !is_quiet(frame_of(chain_.leaf))) return false;
    give(*next_, frame_of(chain_.leaf), result);
    return true;
  }

  PySendResult go_on_linked(PyObject** result) {
    Links links = link(chain_.depth + 1);
    release_deferred();
    return links.finish(PYGEN_RETURN, result);
  }

  // Foreign code may put the chain to another use, so this is the last that is read of it.
  Links link(size_t count) {
    enter_below(thread_, chain_.waiting());
    return Links(thread_, count);
  }

  PyThreadState* thread_;
  Chain& chain_;
  const Shortcut* next_ = nullptr;
};

[[gnu::noinline]] PySendResult resume_chain(PyThreadState* thread, PyObject* root, PyObject* value,
                                            PyObject** result) {
  if (PyGen_CheckExact(root)) {
    if (Descent descent(thread, root); descent.start(value)) return descent.go_on(result);
  }
  Links links(thread);
  return links.finish(links.send(root, value, result), result);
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
  if (is_delegating(generator)) return resume_chain(thread, generator, value, result);
  PySendResult status = resume_alone(thread, generator, value, result);
  return status == kStartsDelegate ? Links(thread).finish(status, result) : status;
}

}  // namespace ktjit::runtime
