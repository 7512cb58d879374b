#include "cpython/memory/heap.h"
//
#include "cpython/interpreter/async_generators.h"
#include "cpython/interpreter/generators.h"

namespace ktjit::cpython {
namespace {

// No header declares these two.
struct Step {
  enum State : int { kNew, kWaiting, kSpent };

  PyObject base;
  PyAsyncGenObject* generator;
  PyObject* first_value;  // of `asend`
  State state;
};

struct Wrapper {
  PyObject base;
  PyObject* value;
};

PyTypeObject* step_type = nullptr;
PyTypeObject* wrapper_type = nullptr;
sendfunc routed_send = nullptr;
iternextfunc stock_next = nullptr;

PyObject* wrap_in_cpython(PyObject* value) {
  return _PyIntrinsics_UnaryFunctions[INTRINSIC_ASYNC_GEN_WRAP].func(PyThreadState_Get(), value);
}

PyObject* value_to_send(const Step& step, PyObject* given) {
  return step.state == Step::kNew && Py_IsNone(given) && step.first_value ? step.first_value
                                                                          : given;
}

// Other interpreters share the class, and have heaps of their own.
PyObject* routed_next(PyObject* step) {
  if (!is_ready_async_step(step, Py_None) || PyInterpreterState_Get() != PyInterpreterState_Main())
    return stock_next(step);
  PyObject* result = nullptr;
  if (send_to_async_step(step, Py_None, &result) != PYGEN_RETURN) return result;
  _PyGen_SetStopIterationValue(Ref(result).get());
  return nullptr;
}

}  // namespace

void route_async_resumes(sendfunc resume) {
  Ref specimen(wrap_in_cpython(Py_Ellipsis));
  PyErr_Clear();
  if (!specimen || Py_TYPE(specimen.get())->tp_basicsize != sizeof(Wrapper) ||
      as<Wrapper>(specimen.get())->value != Py_Ellipsis ||
      _PyAsyncGenASend_Type.tp_basicsize != sizeof(Step)) {
    return;
  }
  wrapper_type = Py_TYPE(specimen.get());
  step_type = &_PyAsyncGenASend_Type;
  routed_send = resume;
  stock_next = std::exchange(step_type->tp_iternext, routed_next);
}

PyObject* new_async_step(PyObject* iterator) {
  // The first step calls the event loop's hooks.
  if (!step_type || !PyAsyncGen_CheckExact(iterator) ||
      !as<PyAsyncGenObject>(iterator)->ag_hooks_inited) {
    return nullptr;
  }
  auto* step = as<Step>(allocate_tracked(step_type, sizeof(Step)));
  step->generator = as<PyAsyncGenObject>(Py_NewRef(iterator));
  step->first_value = nullptr;
  step->state = Step::kNew;
  return as_object(step);
}

PyObject* wrap_async_value(PyObject* value) {
  if (!wrapper_type) return wrap_in_cpython(value);
  PyObject* wrapper = allocate_tracked(wrapper_type, sizeof(Wrapper));
  as<Wrapper>(wrapper)->value = Py_NewRef(value);
  return wrapper;
}

bool is_ready_async_step(PyObject* receiver, PyObject* value) {
  if (!Py_IS_TYPE(receiver, step_type)) return false;
  const Step& step = *as<Step>(receiver);
  bool is_its_turn = step.state == (step.generator->ag_running_async ? Step::kWaiting : Step::kNew);
  return is_its_turn && resumable_frame(as_object(step.generator), value_to_send(step, value));
}

PySendResult send_to_async_step(PyObject* object, PyObject* value, PyObject** result) {
  Step& step = *as<Step>(object);
  PyAsyncGenObject* generator = step.generator;
  value = value_to_send(step, value);
  step.state = Step::kWaiting;
  generator->ag_running_async = true;
  PySendResult status = routed_send(as_object(generator), value, result);
  if (status == PYGEN_NEXT && !Py_IS_TYPE(*result, wrapper_type)) return PYGEN_NEXT;
  generator->ag_running_async = false;
  step.state = Step::kSpent;
  if (status == PYGEN_NEXT) {
    PyObject* wrapper = std::exchange(*result, as<Wrapper>(*result)->value);
    Py_REFCNT(wrapper) == 1 ? free_tracked(wrapper) : (Py_INCREF(*result), Py_DECREF(wrapper));
    return PYGEN_RETURN;
  }
  if (status == PYGEN_RETURN) {
    Py_CLEAR(*result);
    PyErr_SetNone(PyExc_StopAsyncIteration);
  }
  if (PyErr_ExceptionMatches(PyExc_StopAsyncIteration) ||
      PyErr_ExceptionMatches(PyExc_GeneratorExit)) {
    generator->ag_closed = true;
  }
  return PYGEN_ERROR;
}

PyObject* take_from_spent_step(PyObject* object) {
  if (!Py_IS_TYPE(object, step_type)) return nullptr;
  Step& step = *as<Step>(object);
  if (step.state != Step::kSpent || step.first_value) return nullptr;
  return as_object(std::exchange(step.generator, nullptr));
}

}  // namespace ktjit::cpython
