#include "cpython/heap.h"
//
#include <cstring>

#include "cpython/frame.h"
#include "cpython/generators.h"
#include "cpython/memory.h"

namespace ktjit::cpython {
namespace {

constexpr int kSendToYield = 1 + INLINE_CACHE_ENTRIES_SEND;  // code units

sendfunc stock_send = nullptr;
sendfunc routed_send = nullptr;

PyObject* routed_next(PyObject* generator) {
  PyObject* result = nullptr;
  if (routed_send(generator, Py_None, &result) != PYGEN_RETURN) return result;
  if (Ref value(result); !Py_IsNone(result)) _PyGen_SetStopIterationValue(result);
  return nullptr;
}

}  // namespace

const int kGeneratorStateOffset = offsetof(PyGenObject, gi_frame_state);
const int kNotStarted = FRAME_CREATED;
const int kOriginTrackingOffset = offsetof(PyThreadState, coroutine_origin_tracking_depth);

PyTypeObject* generator_type(const PyCodeObject* code) {
  return code->co_flags & CO_GENERATOR   ? &PyGen_Type
         : code->co_flags & CO_COROUTINE ? &PyCoro_Type
                                         : &PyAsyncGen_Type;
}

PyObject* new_generator(PyObject* function, intptr_t offset, PyObject** locals, intptr_t count) {
  auto* source = as<PyFunctionObject>(function);
  auto* code = as<PyCodeObject>(source->func_code);
  PyTypeObject* type = generator_type(code);
  size_t size = type->tp_basicsize + _PyFrame_NumSlotsForCodeObject(code) * sizeof(PyObject*);
  PyObject* generator = allocate_tracked(type, size);
  Frame* frame = release::frame_of(as<PyGenObject>(generator));
  std::memset(generator + 1, 0,
              offsetof(PyGenObject, gi_iframe) + offsetof(Frame, localsplus) - sizeof(PyObject));
  as<PyGenObject>(generator)->gi_name = Py_NewRef(source->func_name);
  as<PyGenObject>(generator)->gi_qualname = Py_NewRef(source->func_qualname);
  frame->f_executable = release::slot_for(Py_NewRef(source->func_code));
  frame->f_funcobj = release::slot_for(Py_NewRef(function));
  frame->f_globals = source->func_globals;
  frame->f_builtins = source->func_builtins;
  frame->owner = FRAME_OWNED_BY_GENERATOR;
  set_position(frame, static_cast<int>(offset));
  for (int i = 0; i < count; i++) put_slot(frame, i, locals[i]);
  set_depth(frame, static_cast<int>(count));
  as<PyGenObject>(generator)->gi_frame_state = FRAME_CREATED;
  return generator;
}

Frame* resumable_frame(PyObject* generator, PyObject* value) {
  bool resumable = has_started(generator) ? is_suspended(generator) : Py_IsNone(value);
  return resumable ? release::frame_of(as<PyGenObject>(generator)) : nullptr;
}

bool has_started(PyObject* generator) {
  return as<PyGenObject>(generator)->gi_frame_state != FRAME_CREATED;
}

bool is_suspended(PyObject* generator) {
  return FRAME_STATE_SUSPENDED(as<PyGenObject>(generator)->gi_frame_state);
}

void enter_generator(PyThreadState* thread, PyObject* object) {
  auto* generator = as<PyGenObject>(object);
  generator->gi_frame_state = FRAME_EXECUTING;
  generator->gi_exc_state.previous_item = std::exchange(thread->exc_info, &generator->gi_exc_state);
  relink_frame(thread, release::frame_of(generator));
}

void suspend_generator(PyThreadState* thread, PyObject* object, bool delegating) {
  auto* generator = as<PyGenObject>(object);
  Frame* frame = release::frame_of(generator);
  frame->instr_ptr++;
  generator->gi_frame_state = delegating ? FRAME_SUSPENDED_YIELD_FROM : FRAME_SUSPENDED;
  thread->exc_info = std::exchange(generator->gi_exc_state.previous_item, nullptr);
  unlink_frame(thread);
  frame->previous = nullptr;
}

PyObject* delegate_of(PyObject* object) {
  auto* generator = as<PyGenObject>(object);
  if (generator->gi_frame_state != FRAME_SUSPENDED_YIELD_FROM) return nullptr;
  Frame* frame = release::frame_of(generator);
  PyObject* receiver = peek_slot(frame, depth(frame) - 1);
  return PyGen_CheckExact(receiver) || PyCoro_CheckExact(receiver) ? receiver : nullptr;
}

void enter_delegating(PyThreadState* thread, PyObject* generator) {
  enter_generator(thread, generator);
  thread->current_frame->instr_ptr -= kSendToYield + 1;
}

void suspend_delegating(PyThreadState* thread) {
  thread->current_frame->instr_ptr += kSendToYield;
  suspend_generator(thread, generator_of(thread->current_frame), true);
}

PyObject* generator_of(Frame* frame) {
  return reinterpret_cast<PyObject*>(reinterpret_cast<char*>(frame) -
                                     offsetof(PyGenObject, gi_iframe));
}

void route_resumes(sendfunc resume) {
  routed_send = resume;
  stock_send = std::exchange(PyGen_Type.tp_as_async->am_send, resume);
  PyCoro_Type.tp_as_async->am_send = resume;
  PyGen_Type.tp_iternext = routed_next;
}

PySendResult resume_interpreted(PyObject* generator, PyObject* value, PyObject** result) {
  return stock_send(generator, value, result);
}

}  // namespace ktjit::cpython
