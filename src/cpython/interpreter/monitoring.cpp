#include "cpython/internal.h"
//
#include <internal/pycore_instruments.h>

#include <algorithm>
#include <span>

#include "cpython/interpreter/monitoring.h"

namespace ktjit::cpython::monitoring {
namespace {

constexpr int kTool = PY_MONITORING_OPTIMIZER_ID;
constexpr int kOthers = ~(1 << kTool);

// Held from the start, so that a program that replaces `sys.monitoring` changes nothing here.
PyObject* set_events = nullptr;
PyObject* set_local_events = nullptr;
PyObject* all_events = nullptr;
PyObject* disable_marker = nullptr;

bool wants_events = false;
unsigned stepping_tools = 0;

struct Others {
  uintptr_t breaker = 1;  // as of which the rest holds
  bool listening = false;
  uint8_t handled = 0;
  uint8_t unwind = 0;
} others;

// Runs `action` with no error set, and discards one that it sets.
template <class Action>
void shielded(Action&& action) {
  PyObject* error = PyErr_GetRaisedException();
  action();
  PyErr_SetRaisedException(error);
}

// The interpreter's own table of tools moves between micro releases, so this asks for it.
void survey(PyThreadState* thread) {
  if (others.breaker == idle_breaker(thread)) return;
  others = {idle_breaker(thread)};
  shielded([] {
    Ref events(PyObject_CallNoArgs(all_events));
    others.listening = !events;
    PyObject* name = nullptr;
    PyObject* mask = nullptr;
    for (Py_ssize_t at = 0; events && PyDict_Next(events.get(), &at, &name, &mask);) {
      auto tools = static_cast<uint8_t>(PyLong_AsLong(mask));
      others.listening = true;
      if (text_of(name) == "EXCEPTION_HANDLED") others.handled = tools;
      if (text_of(name) == "PY_UNWIND") others.unwind = tools;
    }
  });
}

// Tools ask these two to see whether anyone else listens, and ktjit steps aside for them.
void hide_own_events(PyObject* module) {
  Ref get_events(PyObject_GetAttrString(module, "get_events"));
  if (get_events && PyCFunction_CheckExact(get_events.get())) {
    PyMethodDef*& asking = as<PyCFunctionObject>(get_events.get())->m_ml;
    static PyCFunction stock = asking->ml_meth;
    asking = new PyMethodDef(*asking);
    asking->ml_meth = [](PyObject* self, PyObject* tool) {
      return tool == PyLong_FromLong(kTool) ? PyLong_FromLong(0) : stock(self, tool);
    };
  }
  PyMethodDef*& definition = as<PyCFunctionObject>(all_events)->m_ml;
  static PyCFunction original = definition->ml_meth;
  definition = new PyMethodDef(*definition);
  definition->ml_meth = [](PyObject* module, PyObject* unused) -> PyObject* {
    Ref events(original(module, unused));
    Ref shown(events ? PyDict_New() : nullptr);
    PyObject* name = nullptr;
    PyObject* mask = nullptr;
    for (Py_ssize_t at = 0; shown && PyDict_Next(events.get(), &at, &name, &mask);) {
      long tools = PyLong_AsLong(mask) & kOthers;
      if (tools && PyDict_SetItem(shown.get(), name, Ref(PyLong_FromLong(tools)).get()))
        return nullptr;
    }
    return shown.release();
  };
}

// ktjit's three events go on and off together.
bool is_heard(const PyCodeObject* code) {
  return code->_co_monitoring->active_monitors.tools[PY_MONITORING_EVENT_JUMP] >> kTool & 1;
}

uint8_t heard_opcode(Place place) {
  return place.is_jump ? INSTRUMENTED_JUMP_BACKWARD : INSTRUMENTED_RESUME;
}

void listen_locally(PyCodeObject* code, int events) {
  shielded([=] { Ref(PyObject_CallFunction(set_local_events, "iOi", kTool, code, events)); });
}

bool register_callback(PyObject* module, int event, PyCFunctionFast function) {
  static PyMethodDef definitions[PY_MONITORING_EVENT_JUMP + 1];
  definitions[event] = {"ktjit", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function)),
                        METH_FASTCALL, nullptr};
  Ref callback(PyCFunction_New(&definitions[event], nullptr));
  return callback && Ref(PyObject_CallMethod(module, "register_callback", "iiO", kTool, 1 << event,
                                             callback.get()));
}

}  // namespace

bool attach(const Callbacks& callbacks) {
  PyObject* module = PySys_GetObject("monitoring");
  bool attached = module && (set_events = PyObject_GetAttrString(module, "set_events")) &&
                  (set_local_events = PyObject_GetAttrString(module, "set_local_events")) &&
                  (all_events = PyObject_GetAttrString(module, "_all_events")) &&
                  PyCFunction_CheckExact(all_events) &&
                  (disable_marker = PyObject_GetAttrString(module, "DISABLE")) &&
                  Ref(PyObject_CallMethod(module, "use_tool_id", "is", kTool, "ktjit")) &&
                  register_callback(module, PY_MONITORING_EVENT_PY_START, callbacks.start) &&
                  register_callback(module, PY_MONITORING_EVENT_PY_RESUME, callbacks.resume) &&
                  register_callback(module, PY_MONITORING_EVENT_JUMP, callbacks.jump) &&
                  register_callback(module, PY_MONITORING_EVENT_INSTRUCTION, callbacks.instruction);
  if (attached) hide_own_events(module);
  PyErr_Clear();
  return attached;
}

void stop_own_jit() { release::stop_own_jit(); }

void listen(bool on) {
  constexpr int kEvents = 1 << PY_MONITORING_EVENT_PY_START | 1 << PY_MONITORING_EVENT_PY_RESUME |
                          1 << PY_MONITORING_EVENT_JUMP;
  wants_events = on;
  if (on) stop_own_jit();
  shielded([=] {
    Ref(PyObject_CallFunction(set_events, "ii", kTool, on && !stepping_tools ? kEvents : 0));
  });
}

void note_stepping(PyObject* tool, bool steps) {
  if (!PyLong_CheckExact(tool) || PyLong_AsUnsignedLongMask(tool) >= kTool) return;
  unsigned bit = 1U << PyLong_AsUnsignedLongMask(tool);
  unsigned before =
      std::exchange(stepping_tools, steps ? stepping_tools | bit : stepping_tools & ~bit);
  if (!before != !stepping_tools) listen(wants_events);
}

void record(PyCodeObject* code, bool on) {
  listen_locally(code, on ? 1 << PY_MONITORING_EVENT_INSTRUCTION : 0);
}

void catch_up(PyThreadState* thread, PyCodeObject* code) {
  if (code->_co_instrumentation_version == idle_breaker(thread) || !code->_co_monitoring) return;
  uint8_t steppers = code->_co_monitoring->local_monitors.tools[PY_MONITORING_EVENT_INSTRUCTION];
  // Any change of its own events renews them all.
  listen_locally(code, (steppers >> kTool & 1) << PY_MONITORING_EVENT_INSTRUCTION |
                           1 << PY_MONITORING_EVENT_PY_START);
  record(code, steppers >> kTool & 1);
}

void keep_instruction_listeners(PyCodeObject* code) {
  _PyCoMonitoringData* data = code->_co_monitoring;
  if (!data || data->per_instruction_tools) return;
  auto* table = static_cast<uint8_t*>(PyMem_Malloc(Py_SIZE(code)));
  if (!table) return;
  std::fill_n(table, Py_SIZE(code), data->active_monitors.tools[PY_MONITORING_EVENT_INSTRUCTION]);
  data->per_instruction_tools = table;
}

PyObject* disable() { return Py_NewRef(disable_marker); }

// Where tools have shared the code, a table says who listens.
bool mute(Place place) {
  uint8_t& opcode = _PyCode_CODE(place.code)[place.offset].op.code;
  if (place.code->_co_monitoring->tools || opcode != heard_opcode(place) || !is_heard(place.code)) {
    return false;
  }
  opcode = place.is_jump ? JUMP_BACKWARD : RESUME;
  return true;
}

bool unmute(Place place) {
  uint8_t& opcode = _PyCode_CODE(place.code)[place.offset].op.code;
  bool is_covered = opcode >= MIN_INSTRUMENTED_OPCODE && opcode != heard_opcode(place);
  if (!is_heard(place.code)) return true;
  if (is_covered) return false;
  if (uint8_t* tools = place.code->_co_monitoring->tools) tools[place.offset] |= 1 << kTool;
  opcode = heard_opcode(place);
  return true;
}

uintptr_t idle_breaker(PyThreadState* thread) {
  return _Py_atomic_load_uintptr_relaxed(&thread->eval_breaker) & ~uintptr_t{_PY_EVAL_EVENTS_MASK};
}

bool has_work(PyThreadState* thread) {
  return _Py_atomic_load_uintptr_relaxed(&thread->eval_breaker) & _PY_EVAL_EVENTS_MASK;
}

bool serve(PyThreadState* thread) { return _Py_HandlePending(thread) == 0; }

bool others_listen(PyThreadState* thread) {
  survey(thread);
  return others.listening;
}

bool others_listen_to(PyCodeObject* code) {
  return code->_co_monitoring && std::ranges::any_of(code->_co_monitoring->local_monitors.tools,
                                                     [](uint8_t tools) { return tools & kOthers; });
}

// CPython builds an event's arguments only if there is a hook, and calls none if that fails.
intptr_t is_audited() {
  auto fail = +[](void* /*unused*/) -> PyObject* { return PyErr_NoMemory(); };
  if (PySys_Audit("", "O&", fail, nullptr) == 0) return 0;
  PyErr_Clear();
  return 1;
}

void report_exception(int event, PyCodeObject* code, int offset) {
  PyThreadState* thread = PyThreadState_Get();
  survey(thread);
  bool unwinding = event == PY_MONITORING_EVENT_PY_UNWIND;
  PyMonitoringState state{unwinding ? others.unwind : others.handled, 0};
  if (thread->tracing) return;
  if (_PyCoMonitoringData* own = code->_co_monitoring) {
    std::span local(own->local_monitors.tools);
    if (event < std::ssize(local)) state.active |= local[event];
  }
  (unwinding ? PyMonitoring_FirePyUnwindEvent : PyMonitoring_FireExceptionHandledEvent)(
      &state, as_object(code), offset * 2);
}

bool report_line(PyCodeObject* code, int from, int to) {
  if (_PyCode_CODE(code)[to].op.code != INSTRUMENTED_LINE || PyThreadState_Get()->tracing) {
    return true;
  }
  int line = PyCode_Addr2Line(code, to * 2);
  PyMonitoringState state{code->_co_monitoring->active_monitors.tools[PY_MONITORING_EVENT_LINE], 0};
  return line == PyCode_Addr2Line(code, from * 2) ||
         PyMonitoring_FireLineEvent(&state, as_object(code), to * 2, line) == 0;
}

bool has_recursion_to_spare(PyThreadState* thread) {
  return release::has_recursion_to_spare(thread);
}

}  // namespace ktjit::cpython::monitoring
