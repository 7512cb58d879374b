// Generic forms of iteration, delegation and exceptions.
#include "cpython/internal.h"
//
#include <algorithm>

#include "cpython/generic.h"
#include "cpython/interpreter/async_generators.h"
#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/generators.h"
#include "cpython/interpreter/monitoring.h"
#include "cpython/interpreter/unwinding.h"

namespace ktjit::cpython::generic {
namespace {

PyObject* raised(PyObject* exception) {
  PyErr_SetRaisedException(Py_NewRef(exception));
  return nullptr;
}

PyObject* give_two(PyObject** words, PyObject* deeper, PyObject* top) {
  words[0] = deeper;
  words[1] = top;
  return top ? Py_None : nullptr;
}

// What `raise` makes of a class or an instance.
Ref as_exception(PyObject* operand, const char* complaint) {
  if (PyExceptionInstance_Check(operand)) return Ref::borrow(operand);
  if (!PyExceptionClass_Check(operand)) return Ref(PyErr_Format(PyExc_TypeError, complaint));
  Ref instance(PyObject_CallNoArgs(operand));
  if (!instance || PyExceptionInstance_Check(instance.get())) return instance;
  return Ref(PyErr_Format(PyExc_TypeError,
                          "calling %R should have returned an instance of BaseException, not %R",
                          operand, Py_TYPE(instance.get())));
}

unaryfunc async_slot(PyObject* object, unaryfunc PyAsyncMethods::* slot) {
  PyAsyncMethods* methods = Py_TYPE(object)->tp_as_async;
  return methods ? methods->*slot : nullptr;
}

// A tool that has begun to listen within an iterator sees the exception that ends it.
void report_end(const Instruction& instruction) {
  PyThreadState* thread = PyThreadState_GetUnchecked();
  Frame* frame = thread->current_frame;
  _PyEval_MonitorRaise(thread, frame, _PyCode_CODE(code_of(frame)) + instruction.offset);
}

}  // namespace

PyObject* next_item(const Instruction& instruction, PyObject** words) {
  iternextfunc next = Py_TYPE(words[0])->tp_iternext;
  if (!next) {
    return PyErr_Format(PyExc_TypeError, "'%.100s' object is not an iterator",
                        Py_TYPE(words[0])->tp_name);
  }
  if (PyObject* item = next(words[0])) return item;
  bool has_raised = PyErr_Occurred();
  if (has_raised && !PyErr_ExceptionMatches(PyExc_StopIteration)) return nullptr;
  if (PyGen_CheckExact(words[0])) {
    keep_result_for_tools(PyThreadState_GetUnchecked());
  } else if (has_raised) {
    report_end(instruction);
  }
  if (has_raised) PyErr_Clear();
  return absent();
}

PyObject* send(const Instruction& instruction, PyObject** words) {
  PyObject* value = words[instruction.reads - 1];
  PyObject* receiver = std::exchange(words[0], Py_False);
  PyObject* result = nullptr;
  sendfunc resume = PyGen_CheckExact(receiver) || PyCoro_CheckExact(receiver)
                        ? Py_TYPE(receiver)->tp_as_async->am_send
                    : is_ready_async_step(receiver, value) ? send_to_async_step
                                                           : nullptr;
  if (resume) {
    if (resume(receiver, value, &result) != PYGEN_RETURN) return result;
    if (!release::kSendReportsEnd || resume != send_to_async_step ||
        !monitoring::others_listen(PyThreadState_GetUnchecked()))
      return words[0] = Py_True, result;
    stop_iteration(Ref(std::exchange(result, nullptr)).get());
  } else {
    result = Py_IsNone(value) && PyIter_Check(receiver)
                 ? Py_TYPE(receiver)->tp_iternext(receiver)
                 : PyObject_CallMethodOneArg(receiver, KTJIT_NAME("send"), value);
  }
  if (release::kSendReportsEnd && !result && PyErr_ExceptionMatches(PyExc_StopIteration))
    report_end(instruction);
  if (!result && _PyGen_FetchStopIterationValue(&result) == 0) words[0] = Py_True;
  return result;
}

PyObject* get_delegate(const Instruction& /*instruction*/, PyObject** words) {
  if (!PyCoro_CheckExact(words[0])) return PyObject_GetIter(words[0]);
  if (code_of(PyThreadState_Get()->current_frame)->co_flags &
      (CO_COROUTINE | CO_ITERABLE_COROUTINE)) {
    return Py_NewRef(words[0]);
  }
  return PyErr_Format(PyExc_TypeError,
                      "cannot 'yield from' a coroutine object in a non-coroutine generator");
}

PyObject* get_awaitable(const Instruction& instruction, PyObject** words) {
  Ref iterator(_PyCoro_GetAwaitableIter(words[0]));
  if (!iterator) {
    _PyEval_FormatAwaitableError(PyThreadState_Get(), Py_TYPE(words[0]), instruction.arg);
  } else if (PyCoro_CheckExact(iterator.get()) && is_delegating(iterator.get())) {
    return PyErr_Format(PyExc_RuntimeError, "coroutine is being awaited already");
  }
  return iterator.release();
}

PyObject* get_async_iterator(const Instruction& /*instruction*/, PyObject** words) {
  unaryfunc get = async_slot(words[0], &PyAsyncMethods::am_aiter);
  if (!get) {
    return PyErr_Format(PyExc_TypeError,
                        "'async for' requires an object with __aiter__ method, got %.100s",
                        Py_TYPE(words[0])->tp_name);
  }
  Ref iterator(get(words[0]));
  if (!iterator || async_slot(iterator.get(), &PyAsyncMethods::am_anext)) return iterator.release();
  return PyErr_Format(
      PyExc_TypeError,
      "'async for' received an object from __aiter__ that does not implement __anext__: %.100s",
      Py_TYPE(iterator.get())->tp_name);
}

PyObject* get_async_next(const Instruction& /*instruction*/, PyObject** words) {
  if (PyObject* step = new_async_step(words[0])) return step;
  unaryfunc get = async_slot(words[0], &PyAsyncMethods::am_anext);
  if (!get) {
    return PyErr_Format(PyExc_TypeError,
                        "'async for' requires an iterator with __anext__ method, got %.100s",
                        Py_TYPE(words[0])->tp_name);
  }
  Ref next(get(words[0]));
  if (!next || PyAsyncGen_CheckExact(words[0])) return next.release();
  if (PyObject* awaitable = _PyCoro_GetAwaitableIter(next.get())) return awaitable;
  return _PyErr_FormatFromCause(PyExc_TypeError,
                                "'async for' received an invalid object from __anext__: %.100s",
                                Py_TYPE(next.get())->tp_name);
}

PyObject* end_async_for(const Instruction& /*instruction*/, PyObject** words) {
  return PyErr_GivenExceptionMatches(words[1], PyExc_StopAsyncIteration) ? Py_None
                                                                         : raised(words[1]);
}

// None takes the place of the delegate.
PyObject* cleanup_throw(const Instruction& instruction, PyObject** words) {
  PyObject* exception = words[instruction.reads - 1];
  bool stops = PyErr_GivenExceptionMatches(exception, PyExc_StopIteration);
  std::fill_n(words, instruction.pushes, stops ? absent() : nullptr);
  if (!stops) return raised(exception);
  words[instruction.pushes - 1] = Py_NewRef(as<PyStopIterationObject>(exception)->value);
  return words[0] = Py_None;
}

PyObject* raise(const Instruction& instruction, PyObject** words) {
  Ref exception = as_exception(words[0], "exceptions must derive from BaseException");
  if (!exception) return nullptr;
  if (instruction.pops == 2) {
    Ref cause;
    if (!Py_IsNone(words[1])) {
      cause = as_exception(words[1], "exception causes must derive from BaseException");
      if (!cause) return nullptr;
    }
    PyException_SetCause(exception.get(), cause.release());
  }
  PyErr_SetObject(exception.get() == words[0] ? as_object(Py_TYPE(words[0])) : words[0],
                  exception.get());
  return nullptr;
}

PyObject* raise_again(const Instruction& /*instruction*/, PyObject** /*words*/) {
  if (Ref handled{PyErr_GetHandledException()}) return raised(handled.get());
  PyErr_SetString(PyExc_RuntimeError, "No active exception to reraise");
  add_traceback(PyThreadState_Get());
  return nullptr;
}

PyObject* reraise(const Instruction& instruction, PyObject** words) {
  if (instruction.arg) {
    set_position(PyThreadState_Get()->current_frame, release::position_of(words[0]));
  }
  return raised(words[instruction.arg]);
}

PyObject* push_handled(const Instruction& /*instruction*/, PyObject** words) {
  PyObject*& handled = PyThreadState_GetUnchecked()->exc_info->exc_value;
  PyObject* previous = std::exchange(handled, Py_NewRef(words[0]));
  return give_two(words, previous ? previous : Py_None, Py_NewRef(handled));
}

PyObject* pop_handled(const Instruction& /*instruction*/, PyObject** words) {
  Py_XSETREF(PyThreadState_GetUnchecked()->exc_info->exc_value,
             Py_IsNone(words[0]) ? nullptr : Py_NewRef(words[0]));
  return Py_None;
}

PyObject* match_exception(const Instruction& /*instruction*/, PyObject** words) {
  if (_PyEval_CheckExceptTypeValid(PyThreadState_GetUnchecked(), words[1]) < 0) return nullptr;
  return truth(PyErr_GivenExceptionMatches(words[0], words[1]));
}

PyObject* match_exception_group(const Instruction& /*instruction*/, PyObject** words) {
  PyThreadState* thread = PyThreadState_Get();
  PyObject* match = nullptr;
  PyObject* rest = nullptr;
  if (_PyEval_CheckExceptStarTypeValid(thread, words[1]) < 0 ||
      release::match_group(thread->current_frame, words[0], words[1], &match, &rest) < 0) {
    return give_two(words, nullptr, nullptr);
  }
  if (match && !Py_IsNone(match)) PyErr_SetHandledException(match);
  return give_two(words, rest, match);
}

PyObject* exit_with_error(const Instruction& instruction, PyObject** words) {
  PyObject* exception = words[instruction.reads - 1];
  Ref traceback(PyException_GetTraceback(exception));
  bool has_self = instruction.reads > 4 && words[1] != absent();
  PyObject* args[] = {words[1], as_object(Py_TYPE(exception)), exception,
                      traceback ? traceback.get() : Py_None};
  return PyObject_Vectorcall(words[0], args + !has_self, 3 + has_self, nullptr);
}

}  // namespace ktjit::cpython::generic
