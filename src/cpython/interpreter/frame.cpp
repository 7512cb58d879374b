#include "cpython/internal.h"
//
#include <algorithm>
#include <bit>
#include <cstring>

#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/monitoring.h"
#include "cpython/memory/memory.h"
#include "cpython/objects/sequences.h"

namespace ktjit::cpython {
namespace {

bool is_indexed(PyObject* object) {
  return release::kCursorSlots && (PyList_CheckExact(object) || PyTuple_CheckExact(object) ||
                                   PyUnicode_CheckExact(object) || PyBytes_CheckExact(object));
}

}  // namespace

Frame* current_frame(PyThreadState* thread) { return thread->current_frame; }
Frame* previous_frame(Frame* frame) { return frame->previous; }
Frame* calling_frame(Frame* frame) { return _PyFrame_GetFirstComplete(frame->previous); }
PyCodeObject* code_of(Frame* frame) { return _PyFrame_GetCode(frame); }
PyObject* function_of(Frame* frame) { return as_object(release::function_of(frame)); }
PyObject* globals_of(Frame* frame) { return frame->f_globals; }
PyObject* builtins_of(Frame* frame) { return frame->f_builtins; }
PyObject* locals_of(Frame* frame) { return frame->f_locals; }
bool is_called_from_c(Frame* frame) { return frame->previous->owner > FRAME_OWNED_BY_FRAME_OBJECT; }
bool is_importing(Frame* frame) {
  constexpr int kHorizon = 24;
  for (int i = 0; (frame = _PyFrame_GetFirstComplete(frame)) && i < kHorizon;
       i++, frame = frame->previous) {
    if (code_of(frame)->co_name == KTJIT_NAME("_find_and_load")) return true;
  }
  return false;
}
bool has_frame_object(Frame* frame) { return frame->frame_obj; }

int position(Frame* frame) { return _PyInterpreterFrame_LASTI(frame); }

const void* address_of_position(Frame* frame) { return frame->instr_ptr; }

void set_position(Frame* frame, int offset) {
  frame->instr_ptr = _PyCode_CODE(code_of(frame)) + offset;
}

PyObject* peek_slot(Frame* frame, int slot) {
  PyObject* object = release::peek(frame->localsplus[slot]);
  return object ? object : absent();
}

PyObject* take_slot(Frame* frame, int slot) {
  PyObject* object = release::take(std::exchange(frame->localsplus[slot], release::slot_for({})));
  return object ? object : absent();
}

void put_slot(Frame* frame, int slot, PyObject* owned) {
  frame->localsplus[slot] = release::slot_for(owned == absent() ? nullptr : owned);
}

int depth(Frame* frame) { return release::depth(frame); }
void set_depth(Frame* frame, int slots) { release::set_depth(frame, slots); }

void push_value(Frame* frame, PyObject* owned) {
  *release::grow_stack(frame) = release::slot_for(owned == absent() ? nullptr : owned);
}

void push_object(Frame* frame, PyObject* owned) {
  *release::grow_stack(frame) = release::slot_for_object(owned);
}

PyObject* pop_value(Frame* frame) {
  set_depth(frame, depth(frame) - 1);
  return take_slot(frame, depth(frame));
}

void own_slots(Frame* frame, int first) { release::own_slots(frame, first); }

bool clear_cursors(Frame* frame, const Bytecode& bytecode, intptr_t index) {
  const Instruction& at = bytecode.instructions[index];
  for (uint64_t rest = at.cursors; rest; rest &= rest - 1) {
    int place = std::countr_zero(rest);
    release::Slot* cursor = frame->localsplus + bytecode.locals + place;
    if (!release::is_number(*cursor)) continue;
    // `gi_yieldfrom` and `send` would show an iterator in the place of a delegate.
    if (place == at.depth - 2 && bytecode.is_delegating(static_cast<int>(index))) return false;
    Ref iterator = iterator_in_place_of(release::peek(cursor[-1]));
    if (!iterator) return false;
    as<SequenceIterator>(iterator.get())->index = release::number_in(*cursor);
    *cursor = release::slot_for({});
    Py_DECREF(release::take(std::exchange(cursor[-1], release::slot_for(iterator.release()))));
  }
  return true;
}

Ref iterator_in_place_of(PyObject* sequence) {
  return Ref(is_indexed(sequence) ? or_decline(PyObject_GetIter(sequence)) : nullptr);
}

void* grow_frame_stack(PyThreadState* thread, intptr_t slots) {
  constexpr size_t kSpareSlots = 1024;
  size_t size = std::bit_ceil((slots + kSpareSlots) * sizeof(PyObject*));
  // The interpreter may be the one to free the chunk, and it uses this allocator.
  PyObjectArenaAllocator allocator;
  PyObject_GetArenaAllocator(&allocator);
  auto* chunk = static_cast<_PyStackChunk*>(
      must_allocate([&] { return allocator.alloc(allocator.ctx, size); }));
  *chunk = {thread->datastack_chunk, size, 0, {}};
  if (chunk->previous) chunk->previous->top = thread->datastack_top - chunk->previous->data;
  thread->datastack_chunk = chunk;
  thread->datastack_limit = reinterpret_cast<PyObject**>(reinterpret_cast<char*>(chunk) + size);
  // A frame at a chunk's start frees the chunk, and the first chunk must stay.
  return thread->datastack_top = chunk->data + !chunk->previous;
}

void shrink_frame_stack(PyThreadState* thread, Frame* frame) {
  _PyThreadState_PopFrame(thread, frame);
}

Frame* push_frame(PyThreadState* thread, PyObject* function, PyCodeObject* code) {
  if (!_PyThreadState_HasStackSpace(thread, code->co_framesize)) {
    grow_frame_stack(thread, code->co_framesize);
  }
  auto* frame = reinterpret_cast<Frame*>(thread->datastack_top);
  thread->datastack_top += code->co_framesize;
  std::memset(frame, 0, offsetof(Frame, localsplus));
  frame->f_executable = release::slot_for(Py_NewRef(code));
  frame->f_funcobj = release::slot_for(function);
  frame->f_globals = as<PyFunctionObject>(function)->func_globals;
  frame->f_builtins = as<PyFunctionObject>(function)->func_builtins;
  frame->instr_ptr = _PyCode_CODE(code);
  std::fill_n(frame->localsplus, code->co_nlocalsplus, release::slot_for({}));
  set_depth(frame, code->co_nlocalsplus);
  relink_frame(thread, frame);
  return frame;
}

void note_leaving(PyThreadState* thread) { release::note_leaving(thread, thread->current_frame); }

void unlink_frame(PyThreadState* thread) {
  note_leaving(thread);
  thread->current_frame = thread->current_frame->previous;
  thread->py_recursion_remaining++;
}

void relink_frame(PyThreadState* thread, Frame* frame) {
  frame->previous = std::exchange(thread->current_frame, frame);
  thread->py_recursion_remaining--;
}

void pop_frame(PyThreadState* thread) {
  Frame* frame = thread->current_frame;
  unlink_frame(thread);
  _PyEval_FrameClearAndPop(thread, frame);
}

PyObject* pop_compiled_frame(PyThreadState* thread) {
  Frame* frame = thread->current_frame;
  if (frame->owner != FRAME_OWNED_BY_GENERATOR) Py_INCREF(function_of(frame));
  pop_frame(thread);
  return Py_None;
}

PyObject* evaluate(PyThreadState* thread) {
  Frame* frame = thread->current_frame;
  monitoring::catch_up(thread, code_of(frame));
  unlink_frame(thread);
  return _PyEval_EvalFrameDefault(thread, frame, 0);
}

PyObject* new_function(PyObject* code, PyObject* globals) {
  PyObject* function = PyFunction_New(code, globals);
  if (function) {
    _PyFunction_SetVersion(as<PyFunctionObject>(function), as<PyCodeObject>(code)->co_version);
  }
  return function;
}

}  // namespace ktjit::cpython
