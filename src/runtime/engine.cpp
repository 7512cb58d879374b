// Starting, turning on and off, and yielding to other tools.
#include "runtime/engine.h"

#include <pthread.h>

#include "cpython/interpreter/async_generators.h"
#include "cpython/interpreter/calls.h"
#include "cpython/interpreter/chains.h"
#include "cpython/interpreter/generators.h"
#include "cpython/interpreter/intercepts.h"
#include "cpython/memory/arenas.h"
#include "cpython/memory/memory.h"
#include "cpython/memory/pacing.h"
#include "runtime/entries.h"
#include "runtime/exits.h"
#include "runtime/generators.h"
#include "runtime/insight/ticker.h"

namespace ktjit::runtime {

Engine* engine = nullptr;

namespace {

namespace monitoring = cpython::monitoring;

// A few writes are a debugger's. Code whose locals keep being written is left to the interpreter.
constexpr int kWritesToLocals = 20;

void discard_code(PyCodeObject* code, int patience) {
  if (Code* known = Engine::find(code)) known->body.change(patience);
}

void on_function_change(PyObject* function, bool dying) {
  engine->remove_entry(function);
  // A frame that compiled code has pushed counts on the function to keep the code alive.
  Code* code =
      dying ? nullptr : Engine::find(cpython::as<PyCodeObject>(PyFunction_GET_CODE(function)));
  if (code) code->body.discard_dependents();
}

void on_events_set(PyCodeObject* code) {
  // Another tool would see a call through our entry as a call of C code.
  engine->remove_entries();
  engine->tool_changes++;
  cpython::forget_chains();
  if (!code) engine->stop_all_recording();
  if (Code* known = code ? Engine::find(code) : nullptr) {
    known->is_monitored = true;
    engine->stop_recording(*known);
    known->body.discard_dependents();
  }
}

}  // namespace

const char* Engine::start(Settings given) {
  settings = std::move(given);
  random.seed(settings.seed);
  interpreter = PyInterpreterState_Get();
  if (const char* problem = cpython::verify_layout()) return problem;
  auto finish_callee = [](PyThreadState* thread) {
    return give_to_caller(thread, finish_call(thread));
  };
  std::optional<x64::Stubs> made =
      x64::make_stubs(space_, {on_exit, finish_callee, call_uncompiled});
  if (!made) return "this process may not have executable memory";
  stubs = *made;
  for (auto [name, code] : stubs.all)
    name_code(code.data(), code.size(), std::string("ktjit::") + name);
  if (!monitoring::attach({on_start, on_resume, on_jump, on_instruction})) {
    return "another tool has the optimizer's id in sys.monitoring";
  }
  auto on_code_death = [](void* word) {
    Code* code = Engine::record_in(word);
    if (code || std::bit_cast<Cold>(word).count >= Cold::kUnsampled) engine->census.forget_places();
    if (code) engine->forget(*code);
  };
  if (!cpython::code_words.start(on_code_death) || !tree_.start(on_function_change)) {
    return "other extensions have taken all of the interpreter's watchers";
  }
  if (!cpython::intercept({
          .class_assigned =
              [](PyTypeObject* type) {
                engine->attempt([=] { engine->tree().class_assigned(type); });
              },
          .bases_assigned = [](PyTypeObject* type) { engine->tree().bases_assigned(type); },
          .locals_written = [](PyCodeObject* code) { discard_code(code, kWritesToLocals); },
          .events_set = on_events_set,
      })) {
    return "this Python's built-in classes have an unknown layout";
  }
  cpython::supply_arenas();
  cpython::route_calls(call_function, give_to_caller, enter_from_c);
  cpython::watch_chains();
  cpython::route_resumes(resume_generator);
  cpython::route_async_resumes(resume_generator);
  return nullptr;
}

void Engine::enable() {
  if (std::exchange(enabled_, true)) return;
  cpython::keep_reserve([] { engine->give_up(); });
  monitoring::listen(true);
  for (auto& [id, code] : codes_) code->is_unheard = false;
}

// The events stay on, since turning them off needs memory.
void Engine::give_up() {
  enabled_ = false;
  idle_ = jit::Cell::kInvalid;
  retire_all();
}

void Engine::disable() {
  enabled_ = false;
  idle_ = jit::Cell::kInvalid;
  retire_all();
  remove_entries();
  stop_all_recording();
  monitoring::listen(false);
}

bool Engine::reconcile(PyThreadState* thread) {
  uintptr_t now = monitoring::idle_breaker(thread);
  if (now == idle_) return true;
  if (!enabled_ || thread->interp != interpreter) return false;
  // While another tool listens, the versions expect a value that the breaker will not have again.
  if (monitoring::others_listen(thread)) return false;
  idle_ = now;
  for (Version* version : live_) version->cell->expected = now;
  return true;
}

// Python's own calls take no C stack. Native ones get a part of it, and past that the interpreter
// makes the calls.
void Engine::measure_stack() {
  constexpr size_t kMostForNativeCalls = size_t{1} << 20;
  if (stack_allowance()) return;
  stack_allowance() = 1;
  ticker::follow_this_thread();
  pthread_attr_t attributes;
  void* lowest = nullptr;
  size_t size = 0;
  if (pthread_getattr_np(pthread_self(), &attributes)) return;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  stack_allowance() = std::min(size / 4, kMostForNativeCalls);
  x64::stack_floor = reinterpret_cast<uintptr_t>(lowest) + size - stack_allowance();
}

bool Engine::opens(PyThreadState* thread) {
  if (!reconcile(thread)) return false;
  // Versions that are running would go on making objects without the frames that the tool wants.
  // And the events of a recording would make objects of their own.
  if (cpython::is_memory_traced()) retire_all(), stop_all_recording();
  measure_stack();
  cpython::pace_collections(thread);
  return has_stack() && thread->eval_breaker == idle_ && is_unhooked(thread);
}

}  // namespace ktjit::runtime
