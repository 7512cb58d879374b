#include "cpython/internal.h"
//
#include <internal/pycore_instruments.h>

#include "cpython/interpreter/definitions.h"
#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/intercepts.h"
#include "cpython/interpreter/monitoring.h"
#include "cpython/memory/memory.h"
#include "cpython/objects/attributes.h"

namespace ktjit::cpython {
namespace {

Intercepts handlers;

// Replaces a C function by one that first shows the arguments to `Before`. `Id` tells apart the
// functions that share a `Before`.
template <auto Before, int Id, class Result, class... Args>
void precede(Result (*&function)(Args...)) {
  static Result (*original)(Args...) = function;
  function = [](Args... args) {
    if (PyInterpreterState_Get() == PyInterpreterState_Main()) Before(args...);
    return original(args...);
  };
}

template <auto Before>
bool precede_setter(PyTypeObject* type, const char* name) {
  PyObject* found = descriptor(type, name, &PyGetSetDescr_Type);
  if (found) precede<Before, 0>(own_copy(as<PyGetSetDescrObject>(found)->d_getset).set);
  return found;
}

constexpr auto before_class = [](PyObject* object, PyObject* /*value*/, void* /*closure*/) {
  handlers.class_assigned(Py_TYPE(object));
};

constexpr auto before_bases = [](PyObject* type, PyObject* /*value*/, void* /*closure*/) {
  handlers.bases_assigned(as<PyTypeObject>(type));
};

constexpr auto before_write = [](PyObject* proxy, auto... /*rest*/) {
  handlers.locals_written(
      code_of(as<PyFrameObject>(as<ContainerHolder>(proxy)->container)->f_frame));
};

// Reading `f_locals` needs nothing: compiled code stores its locals before every escape.
bool intercept_writes_to_locals() {
  PyTypeObject* proxy = &PyFrameLocalsProxy_Type;
  PyObject* set_item = descriptor(proxy, "__setitem__", &PyWrapperDescr_Type);
  PyObject* merge = descriptor(proxy, "__ior__", &PyWrapperDescr_Type);
  PyObject* update = descriptor(proxy, "update", &PyMethodDescr_Type);
  PyObject* set_default = descriptor(proxy, "setdefault", &PyMethodDescr_Type);
  if (!set_item || !merge || !update || !set_default) return false;
  objobjargproc& assign = own_copy(proxy->tp_as_mapping).mp_ass_subscript;
  binaryfunc& inplace_or = own_copy(proxy->tp_as_number).nb_inplace_or;
  precede<before_write, 0>(assign);
  precede<before_write, 1>(inplace_or);
  as<PyWrapperDescrObject>(set_item)->d_wrapped = reinterpret_cast<void*>(assign);
  as<PyWrapperDescrObject>(merge)->d_wrapped = reinterpret_cast<void*>(inplace_or);
  precede<before_write, 2>(own_copy(as<PyMethodDescrObject>(update)->d_method).ml_meth);
  precede<before_write, 3>(reinterpret_cast<PyCFunctionFast&>(
      own_copy(as<PyMethodDescrObject>(set_default)->d_method).ml_meth));
  return true;
}

constexpr auto before_events = [](PyObject* /*module*/, PyObject* const* args, Py_ssize_t count) {
  if (count < 2 || args[0] == PyLong_FromLong(PY_MONITORING_OPTIMIZER_ID)) return;
  PyCodeObject* code = PyCode_Check(args[1]) ? as<PyCodeObject>(args[1]) : nullptr;
  if (code) monitoring::keep_instruction_listeners(code);
  bool steps = PyLong_CheckExact(args[1]) &&
               PyLong_AsUnsignedLongMask(args[1]) >> PY_MONITORING_EVENT_INSTRUCTION & 1;
  if (!code) monitoring::note_stepping(args[0], steps);
  handlers.events_set(code);
};

constexpr auto before_stepping = [](PyObject* frame, PyObject* /*value*/, void* /*closure*/) {
  monitoring::keep_instruction_listeners(code_of(as<PyFrameObject>(frame)->f_frame));
};

constexpr auto before_leaving = [](PyObject* /*module*/, PyObject* tool) {
  monitoring::note_stepping(tool, false);
};

template <int Id>
void intercept_leaving(const char* name) {
  Ref function(PyObject_GetAttrString(PySys_GetObject("monitoring"), name));
  if (function && PyCFunction_CheckExact(function.get()) &&
      PyCFunction_GET_FLAGS(function.get()) == METH_O) {
    precede<before_leaving, Id>(own_copy(as<PyCFunctionObject>(function.get())->m_ml).ml_meth);
  }
  PyErr_Clear();
}

template <int Id>
bool intercept_events(const char* name) {
  Ref function(PyObject_GetAttrString(PySys_GetObject("monitoring"), name));
  if (!function || !PyCFunction_CheckExact(function.get()) ||
      PyCFunction_GET_FLAGS(function.get()) != METH_FASTCALL) {
    return false;
  }
  precede<before_events, Id>(reinterpret_cast<PyCFunctionFast&>(
      own_copy(as<PyCFunctionObject>(function.get())->m_ml).ml_meth));
  return true;
}

constexpr auto before_clearing = [](PyObject* /*module*/, PyObject* /*unused*/) {
  empty_pools();
  clear_attribute_cache();
};

// Who hunts for leaks calls this, and should not find our caches.
void intercept_clearing_of_caches() {
  PyObject* function = PySys_GetObject("_clear_internal_caches");
  if (function && PyCFunction_CheckExact(function)) {
    precede<before_clearing, 0>(own_copy(as<PyCFunctionObject>(function)->m_ml).ml_meth);
  }
}

}  // namespace

bool intercept(const Intercepts& given) {
  handlers = given;
  intercept_clearing_of_caches();
  // Where the first exists, both end a tool's events.
  if (PyObject_HasAttrString(PySys_GetObject("monitoring"), "clear_tool_id")) {
    intercept_leaving<0>("clear_tool_id");
    intercept_leaving<1>("free_tool_id");
  }
  bool complete = precede_setter<before_class>(&PyBaseObject_Type, "__class__") &&
                  precede_setter<before_bases>(&PyType_Type, "__bases__") &&
                  precede_setter<before_stepping>(&PyFrame_Type, "f_trace_opcodes") &&
                  intercept_writes_to_locals() && intercept_events<0>("set_events") &&
                  intercept_events<1>("set_local_events");
  PyErr_Clear();
  return complete;
}

}  // namespace ktjit::cpython
