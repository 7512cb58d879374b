#include "cpython/memory/heap.h"
//
#include <algorithm>

#include "cpython/interpreter/calls.h"
#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/spreading.h"

namespace ktjit::cpython {
namespace {

using Arguments = std::span<PyObject* const>;

// Where a call comes from: the instruction, and how much C stack lies between it and the
// interpreter. A call that the operand of `*` makes while it is iterated differs in one of them.
using Origin = std::pair<const void*, intptr_t>;
std::vector<Origin> own_origins;

Origin origin(const void* return_address, const void* stack) {
  Frame* entry = PyThreadState_GetUnchecked()->current_frame;
  while (entry && entry->owner <= FRAME_OWNED_BY_FRAME_OBJECT) entry = entry->previous;
  return {return_address, reinterpret_cast<intptr_t>(entry) - reinterpret_cast<intptr_t>(stack)};
}

// What the interpreter holds. It may have a tuple that cannot be found.
struct Holders {
  PyObject* tuple = nullptr;
  PyObject* dict = nullptr;
};

bool is_tuple_of(PyObject* object, Arguments items) {
  return PyTuple_CheckExact(object) &&
         std::ranges::equal(Arguments(&PyTuple_GET_ITEM(object, 0), Py_SIZE(object)), items);
}

PyObject* tuple_around(PyObject* const* items) {
  return reinterpret_cast<PyObject*>(reinterpret_cast<uintptr_t>(items) -
                                     offsetof(PyTupleObject, ob_item));
}

bool has_values(PyObject* dict, Arguments values) {
  if (!dict || PyDict_GET_SIZE(dict) != std::ssize(values)) return !dict && values.empty();
  Py_ssize_t at = 0;
  return std::ranges::all_of(values, [&](PyObject* expected) {
    PyObject* value = nullptr;
    return PyDict_Next(dict, &at, nullptr, &value) && value == expected;
  });
}

// With keywords, the arguments come in an array of their own, which has a reference to the value
// of each keyword. Whether it has one to the others depends on the release.
bool array_owns_positional = false;

bool finds_array_owning_positional() {
  PyCFunctionFastWithKeywords count = [](PyObject*, PyObject* const* args, Py_ssize_t, PyObject*) {
    return PyBool_FromLong(Py_REFCNT(args[0]) > 1);
  };
  PyMethodDef definition{"", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(count)),
                         METH_FASTCALL | METH_KEYWORDS};
  Ref probe(PyCFunction_New(&definition, nullptr));
  Ref positional(Py_BuildValue("([])"));
  Ref keywords(Py_BuildValue("{ss}", "", ""));
  return probe && positional && keywords &&
         PyObject_Call(probe.get(), positional.get(), keywords.get()) == Py_True;
}

// From the end, as a tuple does.
void let_go(Arguments holder) {
  for (size_t i = holder.size(); i-- > 0;)
    Py_DECREF(std::exchange(const_cast<PyObject*&>(holder[i]), Py_None));
}

// Nothing if the call is not the interpreter's own.
std::optional<Holders> find_holders(Frame* frame, const Vectorcall& call) {
  std::optional<Bytecode> bytecode;
  finds_memory([&] { bytecode = decode(code_of(frame)); });
  if (!bytecode) return {};
  const Instruction& at = bytecode->instructions[bytecode->index_at[position(frame)]];
  int end = bytecode->locals + at.depth;
  release::Slot* operands = frame->localsplus + end - at.pops;
  if (depth(frame) != (release::kTaggedSlots ? end : -1) ||
      release::peek(operands[0]) != call.function) {
    return {};
  }
  PyObject* tuple = release::peek(operands[2]);
  PyObject* dict = at.pops > 3 ? release::peek(operands[3]) : nullptr;
  size_t keywords = call.names ? Py_SIZE(call.names) : 0;
  if (!has_values(dict, {call.args + call.positional, keywords})) return {};
  if (dict && (Py_REFCNT(dict) > 1 || release::is_borrowed(operands[3]))) return {};
  bool is_own = std::ranges::count(own_origins, origin(call.return_address, call.stack));
  if constexpr (release::kStoresSpreadTuple) {
    // The finalizer of the operand runs with the tuple in place.
    if (!is_tuple_of(tuple, {call.args, call.positional})) return {};
    if (!is_own && (call.names || tuple != tuple_around(call.args))) return {};
    return Holders{release::is_borrowed(operands[2]) ? nullptr : tuple, dict};
  }
  // The operand may have been converted and freed.
  if (!is_own) return {};
  return Holders{call.names ? nullptr : tuple_around(call.args), dict};
}

bool empty_if_unshared(PyObject* tuple) {
  if (!tuple || Py_REFCNT(tuple) > 1) return false;
  let_go({&PyTuple_GET_ITEM(tuple, 0), static_cast<size_t>(Py_SIZE(tuple))});
  return true;
}

// A frame object that outlives its frame takes the locals over. CPython gives none for a frame that
// has not started.
Ref keeper_of_locals(PyThreadState* thread, Frame* frame) {
  int start = position(frame);
  set_position(frame, code_of(frame)->_co_firsttraceable);
  relink_frame(thread, frame);
  Ref keeper(as_object(PyThreadState_GetFrame(thread)));
  unlink_frame(thread);
  set_position(frame, start);
  return keeper;
}

}  // namespace

bool study_spreading(PyObject* spreader) {
  array_owns_positional = finds_array_owning_positional();
  if (PyErr_Occurred()) return false;
  as<PyFunctionObject>(spreader)->vectorcall = [](PyObject*, PyObject* const*, size_t, PyObject*) {
    own_origins.push_back(origin(__builtin_return_address(0), __builtin_dwarf_cfa()));
    return Py_None;
  };
  return Ref(found.stock_vectorcall(spreader, &spreader, 1, nullptr)).get();
}

PyObject* call_spreading(PyThreadState* thread, const Vectorcall& call, PyObject** owned) {
  std::optional<Holders> holders = find_holders(thread->current_frame, call);
  Frame* frame = bind_frame(thread, call.function, owned, call.positional, call.names);
  if (!holders) return frame ? _PyEval_EvalFrameDefault(thread, frame, 0) : nullptr;
  if (call.names) {
    Arguments all(call.args, call.positional + Py_SIZE(call.names));
    let_go(array_owns_positional ? all : all.last(Py_SIZE(call.names)));
    empty_if_unshared(call.names);
  }
  // If the arguments did not fit, they die here: those of the tuple first.
  bool emptied = empty_if_unshared(holders->tuple);
  if (call.names && (frame || emptied)) PyDict_Clear(holders->dict);
  if (!frame) return nullptr;
  // If the tuple cannot go first, the locals wait for it. A generator's do anyway.
  bool suspends = code_of(frame)->co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR);
  Ref keeper = !emptied && call.positional && !suspends ? keeper_of_locals(thread, frame) : Ref();
  PyObject* result = _PyEval_EvalFrameDefault(thread, frame, 0);
  // Where the tuple cannot be found, the interpreter lets go of it before the dict. So the locals
  // wait in the dict, with the function, which a frame lets go of last.
  if (keeper && !empty_if_unshared(holders->tuple) && holders->dict) {
    PyObject* error = PyErr_GetRaisedException();
    Ref last(PyTuple_Pack(2, call.function, keeper.get()));
    if (last) PyDict_SetItem(holders->dict, Py_None, last.get());
    PyErr_SetRaisedException(error);
  }
  return result;
}

}  // namespace ktjit::cpython
