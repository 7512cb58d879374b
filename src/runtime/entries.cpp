#include "runtime/entries.h"

#include "cpython/interpreter/arguments.h"
#include "cpython/interpreter/calls.h"
#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/spreading.h"
#include "cpython/interpreter/unwinding.h"
#include "jit/recorder.h"
#include "runtime/exits.h"
#include "runtime/policy.h"

namespace ktjit::runtime {
namespace {

using namespace cpython;

constexpr int kRunsThatTrace = 3;

Code* code_of_function(PyObject* function) {
  return Engine::find(as<PyCodeObject>(PyFunction_GET_CODE(function)));
}

[[gnu::always_inline]] inline PyObject* run_call(PyThreadState* thread, PyObject* function,
                                                 const Code& code,
                                                 PyObject* const* parameters = x64::arguments + 1) {
  x64::Outcome outcome = engine->stubs.enter(thread, code.entry, function, parameters);
  return outcome.exited() ? finish_call(thread) : outcome.value;
}

bool is_direct(const Code* code, size_t positional, const PyObject* names) {
  return code && !names && code->direct_count == static_cast<intptr_t>(positional);
}

// Calls that no event reports are counted here.
void count_unheard_call(Code& code) {
  if (!code.top.version && (code.is_unheard || code.bytecode.is_generator))
    arrive(code, 0, nullptr);
}

// From a callback: leaves the frame where the interpreter is to go on.
void take_over(PyThreadState* thread, Code& code, int index, Frame* frame) {
  Version* version = arrive(code, index, frame);
  if (!version) return;
  if (!fits(*version, frame)) {
    engine->attempt([&] {
      if (jit::observe_namespaces(engine->tree(), code, frame)) code.body.discard_dependents();
    });
    return;
  }
  if (!clear_cursors(frame, code.bytecode, index)) return;
  monitoring::OutsideCallback outside(thread);
  // A generator's locals are owned already, or are made so as they are read.
  own_slots(frame, code.bytecode.is_generator ? code.bytecode.locals : 0);
  x64::Outcome outcome =
      engine->stubs.enter_frame(thread, version->compiled.code.start, function_of(frame));
  if (outcome.exited()) {
    if (!finish_in_frame(thread)) redirect_to_raise(thread);
    return;
  }
  const Instruction& last = code.bytecode.instructions[outcome.instruction()];
  last.pops ? push_value(frame, outcome.value) : Py_DECREF(outcome.value);
  set_position(frame, last.start);
}

// A version makes its own frame, if it needs one. So the interpreter's steps aside, and returns
// what the version does.
void call_in_place(PyThreadState* thread, const Code& code, Frame* frame) {
  for (int i = 0; i < code.bytecode.parameters; i++) {
    PyObject* argument = take_slot(frame, i);
    bool in_cell = code.code->co_ncellvars && is_cell_variable(code.code, i);
    x64::arguments[i + 1] = in_cell ? PyCell_Get(Ref(argument).get()) : argument;
  }
  monitoring::OutsideCallback outside(thread);
  unlink_frame(thread);
  PyObject* result = run_call(thread, function_of(frame), code);
  relink_frame(thread, frame);
  result ? redirect_to_return(thread, result) : redirect_to_raise(thread);
}

// If not, it could tell that a caller through the vectorcall entry holds on to an argument.
bool keeps_parameters(const Code& code) {
  for (int local = 0; local < code.bytecode.parameters; local++) {
    auto assigns = [=](const Instruction& at) { return at.assigns(local); };
    if (is_cell_variable(code.code, local) ||
        std::ranges::any_of(code.bytecode.instructions, assigns)) {
      return false;
    }
  }
  return true;
}

[[gnu::noinline]] PyObject* bind_and_call(PyThreadState* thread, PyObject* function,
                                          PyObject** args, size_t positional, PyObject* names,
                                          Code* code) {
  engine->census.keep_time();
  if (code) count_unheard_call(*code);
  if (code && code->top.version && engine->is_open(thread) &&
      bind_arguments(function, args, positional, names, x64::arguments + 1)) {
    return run_call(thread, function, *code);
  }
  return call_interpreted(thread, function, args, positional, names);
}

// The interpreter spreads arguments better without the entry.
[[gnu::noinline]] PyObject* end_spreading(PyThreadState* thread, const Vectorcall& call,
                                          PyObject** owned) {
  engine->remove_entry(call.function);
  if (Code* code = code_of_function(call.function)) code->takes_entry = false;
  return call_spreading(thread, call, owned);
}

[[gnu::noinline]] PyObject* call_with_many(PyThreadState* thread, const Vectorcall& call,
                                           size_t count) {
  std::unique_ptr<PyObject*, decltype(&PyMem_Free)> owned(PyMem_New(PyObject*, count), PyMem_Free);
  if (!owned) return PyErr_NoMemory();
  if (!take_arguments(thread, call.function, call.args, count, call.names, owned.get()))
    return end_spreading(thread, call, owned.get());
  engine->remove_entry(call.function);
  return call_interpreted(thread, call.function, owned.get(), call.positional, call.names);
}

PyObject* none() { return Py_None; }

// What every event starts with. Gives the code's record if there is something to do.
Code* hear(PyThreadState* thread, Frame* frame, bool is_entered, PyObject*& reply) {
  reply = none();
  const Code* known = Engine::find(code_of(frame));
  // The program's first event is of cold code, and is the first chance after start-up.
  if (!known) monitoring::stop_own_jit();
  if (known ? !known->body.holds() : Engine::is_refused(code_of(frame))) {
    reply = monitoring::disable();
    return nullptr;
  }
  Code* code = engine->is_enabled() ? warm_up(frame, is_entered) : nullptr;
  return code && engine->is_open(thread) ? code : nullptr;
}

void after_resume(PyThreadState* thread, Code& code, Frame* frame) {
  code.loop_turns = 0;
  take_over(thread, code, code.bytecode.index_at[position(frame)] + 1, frame);
}

}  // namespace

bool fits(const Version& version, Frame* frame) {
  return !version.globals ||
         (globals_of(frame) == version.globals && builtins_of(frame) == version.builtins &&
          (!version.locals || locals_of(frame) == version.locals));
}

PyObject* on_start(PyObject* /*self*/, PyObject* const* /*args*/, Py_ssize_t /*count*/) {
  PyThreadState* thread = PyThreadState_GetUnchecked();
  Frame* frame = current_frame(thread);
  PyObject* reply = nullptr;
  if (std::exchange(engine->restarted, nullptr) == frame) return none();
  Code* code = hear(thread, frame, true, reply);
  if (!code || !code->bytecode.is_function) return reply;
  if (code->bytecode.is_generator) return after_resume(thread, *code, frame), reply;
  code->loop_turns = 0;
  PyObject* function = function_of(frame);
  if (!arrive(*code, 0, frame) || has_frame_object(frame) || locals_of(frame) ||
      PyFunction_GET_CODE(function) != as_object(code->code)) {
    return reply;
  }
  if (is_called_from_c(frame)) {
    // A closure that is made for one call is not worth an entry.
    if (std::exchange(code->last_called_from_c, function) == function) {
      if (!code->takes_entry) code->takes_entry = keeps_parameters(*code);
      if (*code->takes_entry) engine->install_entry(function);
    }
  } else if (code->top.count > 0 && (code->top.count = 0, is_too_small_to_enter(*code))) {
    code->is_unheard = true;
    return monitoring::disable();
  }
  call_in_place(thread, *code, frame);
  return reply;
}

PyObject* on_resume(PyObject* /*self*/, PyObject* const* /*args*/, Py_ssize_t /*count*/) {
  PyThreadState* thread = PyThreadState_GetUnchecked();
  Frame* frame = current_frame(thread);
  PyObject* reply = nullptr;
  if (Code* code = hear(thread, frame, true, reply)) after_resume(thread, *code, frame);
  return reply;
}

PyObject* on_jump(PyObject* /*self*/, PyObject* const* args, Py_ssize_t /*count*/) {
  PyThreadState* thread = PyThreadState_GetUnchecked();
  Frame* frame = current_frame(thread);
  int target = static_cast<int>(PyUnstable_Long_CompactValue(as<PyLongObject>(args[2]))) / 2;
  if (target > position(frame)) return monitoring::disable();
  PyObject* reply = nullptr;
  if (Code* code = hear(thread, frame, false, reply)) {
    int index = code->bytecode.index_at[target];
    code->gate(index).is_loop = true;
    take_over(thread, *code, index, frame);
  }
  return reply;
}

PyObject* on_instruction(PyObject* /*self*/, PyObject* const* /*args*/, Py_ssize_t /*count*/) {
  Frame* frame = current_frame(PyThreadState_GetUnchecked());
  Code* code = Engine::find(code_of(frame));
  if (!code || !code->is_recording()) return none();
  int index = code->bytecode.index_at[position(frame)];
  engine->statistics.recorded++;
  // What it calls is to be recorded too.
  if (code->sites[index].runs < kRunsThatTrace) engine->census.unmute_all();
  auto observe = [&] {
    if (jit::observe(*engine, *code, index, frame)) code->sites[index].changed = ++engine->clock;
  };
  engine->attempt(std::ref(observe));
  if (--code->recording_budget == 0) engine->stop_recording(*code);
  // The interpreter knows a shielded call by the opcode before it, which an event would hide.
  std::span rest = std::span(code->bytecode.instructions).subspan(index + 1);
  return !rest.empty() && rest[0].is_shielded ? monitoring::disable() : none();
}

PyObject* enter_from_c(PyObject* function, PyObject* const* args, size_t flagged, PyObject* names) {
  PyThreadState* thread = PyThreadState_GetUnchecked();
  Code* code = code_of_function(function);
  size_t positional = PyVectorcall_NARGS(flagged);
  size_t count = positional + (names ? PyTuple_GET_SIZE(names) : 0);
  auto as_called = [&, from = __builtin_return_address(0), stack = __builtin_dwarf_cfa()] {
    return Vectorcall{function, args, positional, names, from, stack};
  };
  if (*static_cast<void**>(found.eval_hook)) [[unlikely]] {
    engine->remove_entry(function);
    return found.stock_vectorcall(function, args, flagged, names);
  }
  if (count > kMaxParameters) [[unlikely]]
    return call_with_many(thread, as_called(), count);
  PyObject* owned[kMaxParameters];
  if (!take_arguments(thread, function, args, count, names, owned)) [[unlikely]]
    return end_spreading(thread, as_called(), owned);
  Ref keep = Ref::borrow(function);
  bool compiled = code && code->top.version && engine->is_open(thread);
  if (compiled && is_direct(code, positional, names))
    return run_call(thread, function, *code, owned);
  // Near the end of the C stack, the interpreter must get to make its calls without it.
  if (!compiled && (!code || !code->is_unheard || !monitoring::has_work(thread)))
    engine->remove_entry(function);
  return bind_and_call(thread, function, owned, positional, names, code);
}

PyObject* call_function(PyThreadState* thread, PyObject* function, PyObject** args,
                        size_t positional, PyObject* names) {
  Code* code = code_of_function(function);
  // The stub reads past the last argument, which is harmless on the C stack.
  return give_to_caller(thread,
                        is_direct(code, positional, names) && engine->is_open(thread)
                            ? run_call(thread, function, *code, args)
                            : bind_and_call(thread, function, args, positional, names, code));
}

PyObject* call_uncompiled(PyThreadState* thread) {
  PyObject* function = x64::arguments[0];
  Code& code = *code_of_function(function);
  engine->census.keep_time();
  count_unheard_call(code);
  return give_to_caller(thread,
                        call_bound(thread, function, x64::arguments + 1, code.bytecode.parameters));
}

}  // namespace ktjit::runtime
