// What sets CPython 3.13 apart. Its frames hold plain pointers.
#pragma once

#include "cpython/before315/objects.h"

namespace ktjit::cpython::release {

constexpr bool kTaggedSlots = false;
constexpr bool kReleasesBackwards = false;
constexpr bool kOverwrittenLocalsSurvive = false;
constexpr bool kLoopDropsIterator = true;   // and skips the instruction that would
constexpr bool kStoresSpreadTuple = false;  // that it makes of the operand of `*`, in its place
constexpr bool kUntracksDicts = true;
constexpr int kFrameDepthOffset = offsetof(Frame, stacktop);
constexpr int kDictWatchersOffset = sizeof(PyObject) + sizeof(Py_ssize_t);

using Slot = PyObject*;

inline bool is_number(Slot /*slot*/) { return false; }
inline intptr_t number_in(Slot /*slot*/) { return 0; }
inline PyObject* peek(Slot slot) { return slot; }
inline PyObject* take(Slot slot) { return slot; }
inline Slot slot_for_object(PyObject* owned) { return owned; }
inline PyObject* object_below(Frame* frame, int slots) {
  return frame->localsplus[frame->stacktop - 1 - slots];
}
inline PyObject* function_of(Frame* frame) { return frame->f_funcobj; }
inline bool is_borrowed(Slot /*slot*/) { return false; }
inline Slot slot_for(PyObject* owned) { return owned; }

inline PyObject* position_object(int offset) { return PyLong_FromLong(offset); }
inline int position_of(PyObject* object) { return static_cast<int>(PyLong_AsLong(object)); }

inline int depth(Frame* frame) { return frame->stacktop; }
inline void set_depth(Frame* frame, int slots) { frame->stacktop = slots; }

inline Slot* grow_stack(Frame* frame) { return frame->localsplus + frame->stacktop++; }
inline void own_slots(Frame* /*frame*/, int /*first*/) {}

inline Frame* frame_of(PyGenObject* generator) {
  return reinterpret_cast<Frame*>(generator->gi_iframe);
}

inline Frame* bind_frame(PyThreadState* thread, PyObject* function, PyObject* locals,
                         PyObject** args, size_t positional, PyObject* names) {
  return _PyEvalFramePushAndInit(thread, as<PyFunctionObject>(function), locals, args, positional,
                                 names);
}

// Each entry into the evaluator spends from a count that Python-to-Python calls do not touch.
inline bool has_recursion_to_spare(const PyThreadState* thread) {
  return thread->c_recursion_remaining > Py_C_RECURSION_LIMIT * 3 / 4;
}

inline bool unpack(PyThreadState* thread, PyObject* iterable, int before, int after,
                   PyObject** outputs, int count) {
  return _PyEval_UnpackIterable(thread, iterable, before, after, outputs + count);
}

inline int match_group(Frame* /*frame*/, PyObject* exception, PyObject* type, PyObject** match,
                       PyObject** rest) {
  return _PyEval_ExceptionGroupMatch(exception, type, match, rest);
}

inline bool set_function_attribute(PyFunctionObject* function, int flag, PyObject* value) {
  (flag == 1   ? function->func_defaults
   : flag == 2 ? function->func_kwdefaults
   : flag == 4 ? function->func_annotations
               : function->func_closure) = Py_NewRef(value);
  return true;
}

bool find_own_jit();
void stop_own_jit();

inline bool check_spread(PyObject* callable, PyObject* arguments) {
  if (Py_TYPE(arguments)->tp_iter || PySequence_Check(arguments)) return true;
  if (Ref name{_PyObject_FunctionStr(callable)}) {
    PyErr_Format(PyExc_TypeError, "%U argument after * must be an iterable, not %.200s", name.get(),
                 Py_TYPE(arguments)->tp_name);
  }
  return false;
}

constexpr int kGenerationsOffset = offsetof(_gc_runtime_state, generations);
constexpr int kYoungPointerOffset = offsetof(_gc_runtime_state, generation0);
inline Py_ssize_t* tracked_count(_gc_runtime_state* /*collector*/) { return nullptr; }

inline PyObject* docstring_of(PyCodeObject* code) {
  PyObject* first = Py_SIZE(code->co_consts) ? PyTuple_GET_ITEM(code->co_consts, 0) : Py_None;
  return PyUnicode_Check(first) ? first : Py_None;
}
inline bool has_annotator(const PyFunctionObject* /*function*/) { return false; }
template <class Compute>
Py_hash_t hash_of_tuple(PyObject* /*tuple*/, Compute&& compute) {
  return compute();
}
inline void forget_hash(PyObject* /*tuple*/) {}

// How far below the top of the stack a `with` block keeps its `__exit__`.
constexpr int kWithExitOperands = 4;

}  // namespace ktjit::cpython::release
