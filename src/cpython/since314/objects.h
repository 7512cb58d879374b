// What the releases from 3.14 on share. Their frames hold tagged references.
#pragma once

#include <internal/pycore_interpframe.h>
#include <internal/pycore_interpolation.h>
#include <internal/pycore_opcode_utils.h>
#include <internal/pycore_template.h>

#include <algorithm>
#include <deque>

namespace ktjit::cpython::release {

constexpr bool kTaggedSlots = true;
constexpr bool kReleasesBackwards = true;
constexpr bool kOverwrittenLocalsSurvive = true;
constexpr bool kLoopDropsIterator = false;
constexpr bool kStoresSpreadTuple = true;
constexpr bool kUntracksDicts = false;
constexpr int kFrameDepthOffset = offsetof(Frame, stackpointer);
constexpr int kDictWatchersOffset = offsetof(PyDictObject, _ma_watcher_tag);

using Slot = _PyStackRef;

// A handler keeps the position of the failed instruction on the stack as a tagged int. Compiled
// code holds objects only, so an immortal stand-in of this class takes its place there.
inline PyTypeObject position_type = {
    PyVarObject_HEAD_INIT(&PyType_Type, 0) "ktjit.position"};  // NOLINT
[[gnu::noinline]] inline PyObject* position_object(int offset) {
  struct Position {
    PyVarObject base;
  };
  static auto& positions = *new std::deque<Position>;
  for (auto next = std::ssize(positions); next <= offset; next++) {
    positions.push_back({PyVarObject_HEAD_INIT(&position_type, next)});
  }
  return as_object(&positions[offset]);
}

inline int position_of(PyObject* object) {
  // The compiler must not think that this looks past a smaller object that it can see.
  asm("" : "+r"(object));
  return static_cast<int>(Py_SIZE(object));
}

inline bool is_number(Slot slot) { return PyStackRef_IsTaggedInt(slot); }
inline intptr_t number_in(Slot slot) { return PyStackRef_UntagInt(slot); }

// A tagged int reads as None.
inline PyObject* peek(Slot slot) {
  return is_number(slot) ? Py_None : PyStackRef_AsPyObjectBorrow(slot);
}

inline PyObject* take(Slot slot) {
  if (PyStackRef_RefcountOnObject(slot)) return PyStackRef_AsPyObjectBorrow(slot);
  if (is_number(slot)) return position_object(static_cast<int>(number_in(slot)));
  return Py_XNewRef(peek(slot));
}

// For what is neither empty nor a position.
inline Slot slot_for_object(PyObject* owned) { return PyStackRef_FromPyObjectSteal(owned); }
inline PyObject* object_below(Frame* frame, int slots) {
  return PyStackRef_AsPyObjectBorrow(frame->stackpointer[-1 - slots]);
}

inline PyFunctionObject* function_of(Frame* frame) { return _PyFrame_GetFunction(frame); }

inline bool is_borrowed(Slot slot) { return !PyStackRef_RefcountOnObject(slot); }

inline Slot slot_for(PyObject* owned) {
  if (!owned) return PyStackRef_NULL;
  if (Py_IS_TYPE(owned, &position_type)) return PyStackRef_TagInt(position_of(owned));
  return PyStackRef_FromPyObjectSteal(owned);
}

inline int depth(Frame* frame) { return static_cast<int>(frame->stackpointer - frame->localsplus); }
inline void set_depth(Frame* frame, int slots) { frame->stackpointer = frame->localsplus + slots; }

inline Slot* grow_stack(Frame* frame) { return frame->stackpointer++; }

// Afterwards a tag marks only an immortal object or an empty slot.
inline void own_slots(Frame* frame, int first) {
  for (Slot* slot = frame->localsplus + first; slot < frame->stackpointer; slot++) {
    if (PyStackRef_RefcountOnObject(*slot)) continue;
    PyObject* object = take(*slot);
    slot->bits = reinterpret_cast<uintptr_t>(object) | (!object || _Py_IsImmortal(object));
  }
}

inline Frame* frame_of(PyGenObject* generator) { return &generator->gi_iframe; }

// Turns the owned arguments into slots where they stand.
inline Frame* bind_frame(PyThreadState* thread, PyObject* function, PyObject* locals,
                         PyObject** args, size_t positional, PyObject* names) {
  auto* slots = reinterpret_cast<Slot*>(args);
  size_t count = positional + (names ? PyTuple_GET_SIZE(names) : 0);
  for (size_t i = 0; i < count; i++) slots[i] = slot_for(args[i]);
  return _PyEvalFramePushAndInit(thread, slot_for(function), locals, slots, positional, names,
                                 thread->current_frame);
}

inline bool has_recursion_to_spare(const PyThreadState* /*thread*/) { return true; }

inline bool unpack(PyThreadState* thread, PyObject* iterable, int before, int after,
                   PyObject** outputs, int count) {
  auto* slots = reinterpret_cast<Slot*>(outputs);
  if (!_PyEval_UnpackIterableStackRef(thread, iterable, before, after, slots + count)) return false;
  for (int i = 0; i < count; i++) outputs[i] = take(slots[i]);
  return true;
}

inline int match_group(Frame* frame, PyObject* exception, PyObject* type, PyObject** match,
                       PyObject** rest) {
  return _PyEval_ExceptionGroupMatch(frame, exception, type, match, rest);
}

inline void store_function_attribute(PyFunctionObject* function, int flag, PyObject* value) {
  auto* field = reinterpret_cast<char*>(function) + _Py_FunctionAttributeOffsets[flag];
  *reinterpret_cast<PyObject**>(field) = Py_NewRef(value);
}

inline bool check_spread(PyObject* callable, PyObject* arguments) {
  return _Py_Check_ArgsIterable(PyThreadState_Get(), callable, arguments) == 0;
}

inline bool* own_jit_switch = nullptr;

// The switch follows the interpreter's common constants.
inline bool find_own_jit() {
  auto says = [jit = PySys_GetObject("_jit")](const char* question, PyObject* answer) {
    return jit && !PyErr_Occurred() &&
           Ref(PyObject_CallMethod(jit, question, nullptr)).get() == answer;
  };
  if (says("is_available", Py_False)) return true;
  PyObject* first[] = {PyExc_AssertionError, PyExc_NotImplementedError};
  auto* words = reinterpret_cast<PyObject**>(PyInterpreterState_Get());
  auto* end = words + offsetof(PyInterpreterState, _initial_thread) / sizeof(PyObject*);
  auto* constants = std::search(words, end, std::begin(first), std::end(first));
  if (constants == end) return false;
  auto& on = *reinterpret_cast<uint8_t*>(constants + NUM_COMMON_CONSTANTS);
  uint8_t before = on;
  bool follows = (on = 1, says("is_enabled", Py_True)) && (on = 0, says("is_enabled", Py_False));
  on = before;
  if (follows) own_jit_switch = reinterpret_cast<bool*>(&on);
  return follows;
}

inline void stop_own_jit() {
  if (own_jit_switch) *own_jit_switch = false;
}

inline Py_ssize_t* tracked_count(_gc_runtime_state* collector) { return &collector->heap_size; }

inline PyObject* docstring_of(PyCodeObject* code) {
  bool has_one = code->co_flags & CO_HAS_DOCSTRING && Py_SIZE(code->co_consts);
  PyObject* first = has_one ? PyTuple_GET_ITEM(code->co_consts, 0) : Py_None;
  return PyUnicode_Check(first) ? first : Py_None;
}
inline bool has_annotator(const PyFunctionObject* function) { return function->func_annotate; }
template <class Compute>
Py_hash_t hash_of_tuple(PyObject* tuple, Compute&& compute) {
  Py_hash_t& known = as<PyTupleObject>(tuple)->ob_hash;
  return known != -1 ? known : known = compute();
}
inline void forget_hash(PyObject* tuple) { as<PyTupleObject>(tuple)->ob_hash = -1; }

// How far below the top of the stack a `with` block keeps its `__exit__`, followed by `self`.
constexpr int kWithExitOperands = 5;

}  // namespace ktjit::cpython::release
