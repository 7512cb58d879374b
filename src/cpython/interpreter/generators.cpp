#include "cpython/memory/heap.h"
//
#include <cstring>

#include "cpython/interpreter/definitions.h"
#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/generators.h"
#include "cpython/interpreter/monitoring.h"
#include "cpython/memory/memory.h"

namespace ktjit::cpython {
namespace {

constexpr int kSendToYield = 1 + INLINE_CACHE_ENTRIES_SEND;  // code units

sendfunc stock_send = nullptr;
sendfunc routed_send = nullptr;
PyObject* kept_result = nullptr;

PyObject* routed_next(PyObject* generator) {
  PyObject* result = nullptr;
  if (routed_send(generator, Py_None, &result) != PYGEN_RETURN) return result;
  if (Ref value(result); !Py_IsNone(result)) _PyGen_SetStopIterationValue(result);
  return nullptr;
}

PyObject* routed_send_method(PyObject* generator, PyObject* value) {
  PyObject* result = nullptr;
  if (routed_send(generator, value, &result) != PYGEN_RETURN) return result;
  stop_iteration(Ref(result).get());
  return nullptr;
}

}  // namespace

const int kNotStarted = FRAME_CREATED, kSuspended = FRAME_SUSPENDED,
          kDelegating = FRAME_SUSPENDED_YIELD_FROM, kRunning = FRAME_EXECUTING,
          kFinished = FRAME_CLEARED;
const int kOriginTrackingOffset = offsetof(PyThreadState, coroutine_origin_tracking_depth);

PyTypeObject* generator_type(const PyCodeObject* code) {
  return code->co_flags & CO_GENERATOR   ? &PyGen_Type
         : code->co_flags & CO_COROUTINE ? &PyCoro_Type
                                         : &PyAsyncGen_Type;
}

[[gnu::noinline]] PyObject* new_generator(PyObject* function, intptr_t offset, PyObject** locals,
                                          intptr_t count) {
  auto* source = as<PyFunctionObject>(function);
  auto* code = as<PyCodeObject>(source->func_code);
  PyTypeObject* type = generator_type(code);
  size_t size = type->tp_basicsize + _PyFrame_NumSlotsForCodeObject(code) * sizeof(PyObject*);
  PyObject* generator = allocate_tracked(type, size);
  Frame* frame = release::frame_of(as<PyGenObject>(generator));
  // In pieces, each of which becomes a few stores.
  std::memset(generator + 1, 0, offsetof(PyGenObject, gi_iframe) - sizeof(PyObject));
  std::memset(&frame->previous, 0, offsetof(Frame, localsplus) - offsetof(Frame, previous));
  as<PyGenObject>(generator)->gi_name = Py_NewRef(source->func_name);
  as<PyGenObject>(generator)->gi_qualname = Py_NewRef(source->func_qualname);
  frame->f_executable = release::slot_for_object(Py_NewRef(source->func_code));
  frame->f_funcobj = release::slot_for_object(Py_NewRef(function));
  frame->f_globals = source->func_globals;
  frame->f_builtins = source->func_builtins;
  frame->owner = FRAME_OWNED_BY_GENERATOR;
  frame->instr_ptr = _PyCode_CODE(code) + offset;
  for (int i = 0; i < count; i++)
    frame->localsplus[i] =
        locals[i] == absent() ? release::slot_for({}) : release::slot_for_object(locals[i]);
  set_depth(frame, static_cast<int>(count));
  as<PyGenObject>(generator)->gi_frame_state = FRAME_CREATED;
  return generator;
}

Frame* resumable_frame(PyObject* generator, PyObject* value) {
  int state = as<PyGenObject>(generator)->gi_frame_state;
  bool resumable = state < kRunning && (state != kNotStarted || Py_IsNone(value));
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

bool finish_generator_quietly(PyThreadState* thread) {
  Frame* frame = thread->current_frame;
  auto* generator = as<PyGenObject>(generator_of(frame));
  if (frame->frame_obj || generator->gi_exc_state.exc_value) return false;
  suspend_generator(thread, as_object(generator), false);
  frame->instr_ptr--;
  generator->gi_frame_state = FRAME_CLEARED;
  int count = depth(frame);
  set_depth(frame, 0);
  auto drop = [](release::Slot slot) {
    if (release::is_borrowed(slot)) return;
    if (PyObject* object = release::peek(slot); object && !_Py_IsImmortal(object))
      release_quietly(object);
  };
  for (int i = 0; i < count; i++)
    drop(frame->localsplus[release::kReleasesBackwards ? count - 1 - i : i]);
  drop(std::exchange(frame->f_funcobj, release::slot_for({})));
  return true;
}

void finish_generator(PyThreadState* thread) {
  if (!finish_generator_quietly(thread)) return pop_frame(thread);
  if (!deferred_releases().empty()) release_deferred();
}

bool is_delegating(PyObject* generator) {
  return as<PyGenObject>(generator)->gi_frame_state == kDelegating;
}

Frame* frame_of(PyObject* generator) { return release::frame_of(as<PyGenObject>(generator)); }

PyObject* delegate_of(Frame* frame) { return release::object_below(frame, release::kCursorSlots); }

void enter_waiting(PyThreadState* thread, PyObject* generator) {
  enter_generator(thread, generator);
  frame_of(generator)->instr_ptr -= kSendToYield + 1;
}

void enter_below(PyThreadState* thread, std::span<PyObject* const> waiting) {
  PyObject* running = generator_of(thread->current_frame);
  thread->exc_info = as<PyGenObject>(running)->gi_exc_state.previous_item;
  unlink_frame(thread);
  for (PyObject* generator : waiting) enter_waiting(thread, generator);
  enter_generator(thread, running);
}

// This is paid for each level of each item, so the thread's own fields are written only once.
PyObject* enter_delegating(PyThreadState* thread, PyObject* object, bool (*may_pass)(PyCodeObject*),
                           int& count) {
  Frame* below = thread->current_frame;
  _PyErr_StackItem* handled = thread->exc_info;
  PyCodeObject* checked = nullptr;
  int entered = 0;
  for (int most = thread->py_recursion_remaining - kSpareCalls;
       entered < most && is_delegating(object); entered++) {
    auto* generator = as<PyGenObject>(object);
    Frame* frame = release::frame_of(generator);
    PyObject* inner = delegate_of(frame);
    if (!PyGen_CheckExact(inner) && !PyCoro_CheckExact(inner)) break;
    if (_PyFrame_GetCode(frame) != checked && !may_pass(checked = _PyFrame_GetCode(frame))) break;
    generator->gi_frame_state = FRAME_EXECUTING;
    generator->gi_exc_state.previous_item = std::exchange(handled, &generator->gi_exc_state);
    frame->previous = std::exchange(below, frame);
    frame->instr_ptr -= kSendToYield + 1;
    object = inner;
  }
  thread->current_frame = below;
  thread->exc_info = handled;
  thread->py_recursion_remaining -= entered;
  count += entered;
  return object;
}

void suspend_delegating(PyThreadState* thread, int count) {
  Frame* frame = thread->current_frame;
  _PyErr_StackItem* handled = thread->exc_info;
  for (int i = 0; i < count; i++) {
    auto* generator = as<PyGenObject>(generator_of(frame));
    generator->gi_frame_state = FRAME_SUSPENDED_YIELD_FROM;
    handled = std::exchange(generator->gi_exc_state.previous_item, nullptr);
    frame->instr_ptr += kSendToYield + 1;
    release::note_leaving(thread, frame);
    frame = std::exchange(frame->previous, nullptr);
  }
  thread->current_frame = frame;
  thread->exc_info = handled;
  thread->py_recursion_remaining += count;
}

void stop_iteration(PyObject* value) {
  Py_IsNone(value) ? PyErr_SetNone(PyExc_StopIteration) : void(_PyGen_SetStopIterationValue(value));
}

void keep_result_for_tools(PyThreadState* thread) {
  if (monitoring::others_listen(thread) ||
      monitoring::others_listen_to(code_of(thread->current_frame)))
    _PyGen_FetchStopIterationValue(&kept_result);
}

PyObject* take_kept_result() { return std::exchange(kept_result, nullptr); }

PyObject* generator_of(Frame* frame) {
  return reinterpret_cast<PyObject*>(reinterpret_cast<char*>(frame) -
                                     offsetof(PyGenObject, gi_iframe));
}

void route_resumes(sendfunc resume) {
  routed_send = resume;
  stock_send = std::exchange(PyGen_Type.tp_as_async->am_send, resume);
  PyCoro_Type.tp_as_async->am_send = resume;
  PyGen_Type.tp_iternext = routed_next;
  if (PyObject* next = descriptor(&PyGen_Type, "__next__", &PyWrapperDescr_Type))
    as<PyWrapperDescrObject>(next)->d_wrapped = reinterpret_cast<void*>(routed_next);
  for (PyTypeObject* type : {&PyGen_Type, &PyCoro_Type}) {
    PyObject* send = descriptor(type, "send", &PyMethodDescr_Type);
    if (send && as<PyMethodDescrObject>(send)->d_method->ml_flags == METH_O)
      own_copy(as<PyMethodDescrObject>(send)->d_method).ml_meth = routed_send_method;
  }
}

PySendResult resume_interpreted(PyObject* generator, PyObject* value, PyObject** result) {
  return stock_send(generator, value, result);
}

}  // namespace ktjit::cpython
