// Code objects: their records, their recording, and the entries in their functions.
#include <fnmatch.h>

#include "cpython/interpreter/calls.h"
#include "runtime/engine.h"
#include "runtime/entries.h"

namespace ktjit::runtime {
namespace {

namespace monitoring = cpython::monitoring;
using cpython::as;

// An odd word is a `Cold`, or this.
void* const kRefused = reinterpret_cast<void*>(~uintptr_t{0});

bool is_within_limits(PyCodeObject* code) {
  long slots = code->co_nlocalsplus + code->co_stacksize;
  long units = cpython::code_units(code);
  return units <= jit::kMaxCodeUnits && slots <= jit::kMaxSlots &&
         slots * units / 3 <= jit::kMaxSlotsTimesInstructions &&
         code->co_argcount + code->co_kwonlyargcount + 2 <= cpython::kMaxParameters;
}

}  // namespace

bool Engine::is_refused(PyCodeObject* code) { return cpython::code_words.get(code) == kRefused; }

bool Engine::is_excluded(PyCodeObject* code, PyObject* globals) const {
  if (settings.excluded.empty()) return false;
  PyObject* module = PyDict_GetItemString(globals, "__name__");
  std::string name(module && PyUnicode_Check(module) ? cpython::text_of(module) : "");
  name.append(":").append(cpython::text_of(code->co_qualname));
  return std::ranges::any_of(settings.excluded, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

Code* Engine::adopt(PyCodeObject* object, PyObject* globals) {
  if (Code* known = find(object); known || is_refused(object)) return known;
  std::optional<cpython::Bytecode> bytecode;
  if (is_within_limits(object) && !is_excluded(object, globals)) bytecode = cpython::decode(object);
  std::optional<jit::Flow> flow = bytecode ? jit::analyze_flow(*bytecode) : std::nullopt;
  if (!flow) {
    refuse(object);
    return nullptr;
  }
  auto code = std::make_shared<Code>(++last_id_, object, std::move(*bytecode), std::move(*flow));
  code->entry = stubs.uncompiled;
  code->visits = cold(object).visits;
  if (!cpython::code_words.set(object, code.get())) return nullptr;
  return (codes_[code->id] = code).get();
}

void Engine::refuse(PyCodeObject* object) {
  Code* known = find(object);
  if (!known) return void(cpython::code_words.set(object, kRefused));
  // A record lasts as long as its code, so that running frames can count on it.
  stop_recording(*known);
  while (known->body.holds()) known->body.change(0);
}

void Engine::forget(Code& code) {
  while (code.body.holds()) code.body.change(0);
  recording_.erase(&code);
  code.recording_budget = 0;
  codes_.erase(code.id);
}

jit::Unit* Engine::unit(jit::UnitId id) {
  auto found = codes_.find(id);
  return found == codes_.end() ? nullptr : unit(found->second->code, nullptr);
}

jit::Unit* Engine::unit(PyObject* function) {
  return unit(as<PyCodeObject>(PyFunction_GET_CODE(function)), PyFunction_GET_GLOBALS(function));
}

jit::Unit* Engine::unit(PyCodeObject* code, PyObject* globals) {
  Code* known = monitoring::others_listen_to(code) ? nullptr : adopt(code, globals);
  return known && known->body.holds() ? known : nullptr;
}

void Engine::record(Code& code, int budget) {
  // A tool that has instruction events already would lose them to ours.
  if (!code.body.holds() || !reconcile(PyThreadState_Get()) ||
      monitoring::others_listen_to(code.code)) {
    return;
  }
  census.unmute_all();
  if (recording_.insert(&code).second) monitoring::record(code.code, true);
  code.recording_budget = std::max(code.recording_budget, budget);
}

void Engine::stop_recording(Code& code) {
  code.recording_budget = 0;
  if (!recording_.erase(&code)) return;
  monitoring::record(code.code, false);
  code.operands.shrink_to_fit();
  code.targets.shrink_to_fit();
}

// Written directly, the field is honoured by callers in C and ignored by the interpreter's
// specialized calls, which is just what is wanted.
void Engine::install_entry(PyObject* function) {
  vectorcallfunc& entry = as<PyFunctionObject>(function)->vectorcall;
  if (entry != cpython::found.stock_vectorcall) return;
  entries_.insert(function);
  entry = enter_from_c;
}

void Engine::remove_entry(PyObject* function) {
  vectorcallfunc& entry = as<PyFunctionObject>(function)->vectorcall;
  if (entry == cpython::found.stock_vectorcall) return;
  entries_.erase(function);
  if (entry == enter_from_c) entry = cpython::found.stock_vectorcall;
}

void Engine::remove_entries() {
  for (PyObject* function : std::exchange(entries_, {})) remove_entry(function);
}

}  // namespace ktjit::runtime
