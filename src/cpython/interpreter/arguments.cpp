#include "cpython/memory/heap.h"
//
#include <internal/pycore_instruments.h>
#include <sys/mman.h>

#include <algorithm>

#include "cpython/interpreter/arguments.h"
#include "cpython/interpreter/frame.h"
#include "cpython/objects/sequences.h"

namespace ktjit::cpython {
namespace {

using Arguments = std::span<PyObject* const>;

int running_opcode(Frame* frame) {
  int opcode = frame->instr_ptr->op.code;
  return opcode == INSTRUMENTED_INSTRUCTION
             ? code_of(frame)->_co_monitoring->per_instruction_opcodes[position(frame)]
             : opcode;
}

// A specialized call whose guard fails goes on as an unspecialized one, under its own opcode.
bool is_call(int opcode) {
  return opcode == CALL || opcode == CALL_KW ||
         (opcode >= CALL_ALLOC_AND_ENTER_INIT && opcode <= CALL_TYPE_1 &&
          !release::is_spread_call(opcode));
}

// Compiled code keeps no stack in its frames.
bool may_be_on_stack(Frame* frame, PyObject* const* args) {
  const void* base = _PyFrame_Stackbase(frame);
  return release::kTaggedSlots ? frame->localsplus + depth(frame) > base : args > base;
}

// Whether the interpreter is at `function(*arguments)`, or has just been.
bool may_spread_into(Frame* frame, PyObject* function) {
  std::span stack(_PyFrame_Stackbase(frame), static_cast<size_t>(code_of(frame)->co_stacksize));
  auto is_function = [=](const release::Slot& slot) {
    return std::bit_cast<uintptr_t>(slot) >> 1 == reinterpret_cast<uintptr_t>(function) >> 1;
  };
  return depth(frame) != code_of(frame)->co_nlocalsplus && std::ranges::any_of(stack, is_function);
}

bool is_tuple_of(PyObject* object, Arguments items) {
  return PyTuple_CheckExact(object) &&
         std::ranges::equal(Arguments(&PyTuple_GET_ITEM(object, 0), Py_SIZE(object)), items);
}

PyObject* tuple_around(Arguments items) {
  return reinterpret_cast<PyObject*>(reinterpret_cast<uintptr_t>(items.data()) -
                                     offsetof(PyTupleObject, ob_item));
}

bool is_mapped(const PyObject* object) {
  constexpr uintptr_t kPage = 4096;
  unsigned char resident = 0;
  return !mincore(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(object) & -kPage), 1,
                  &resident);
}

// Whether `items` are those of the tuple that the interpreter has just made of another iterable.
// While it is filling one, the call is the iterable's own.
bool is_converted(Arguments items) {
  if (!heap.collector) return false;
  PyGC_Head* head = &generations_of(*heap.collector)[0].head;
  PyObject* youngest = nullptr;
  for (PyGC_Head* link = _PyGCHead_NEXT(head); link != head; link = _PyGCHead_NEXT(link)) {
    youngest = _Py_FROM_GC(link);
    bool has_items = PyTuple_CheckExact(youngest) && Py_SIZE(youngest);
    if (has_items && !PyTuple_GET_ITEM(youngest, Py_SIZE(youngest) - 1)) return false;
  }
  return youngest == tuple_around(items) && is_tuple_of(youngest, items);
}

// The tuple that the interpreter is passing as these arguments, or null.
PyObject* spread_tuple(PyObject* operand, Arguments positional, bool has_names) {
  if (!has_names && operand != tuple_around(positional))
    return !release::kStoresSpreadTuple && is_converted(positional) ? tuple_around(positional)
                                                                    : nullptr;
  // An operand that has been converted, and not replaced, may have been freed.
  bool is_readable = release::kStoresSpreadTuple || is_mapped(operand);
  return is_readable && is_tuple_of(operand, positional) ? operand : nullptr;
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
bool array_owns_positional() {
  PyCFunctionFastWithKeywords count = [](PyObject*, PyObject* const* args, Py_ssize_t, PyObject*) {
    return PyBool_FromLong(Py_REFCNT(args[0]) > 1);
  };
  PyMethodDef definition{"", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(count)),
                         METH_FASTCALL | METH_KEYWORDS};
  Ref probe(PyCFunction_New(&definition, nullptr));
  Ref positional(Py_BuildValue("([])"));
  Ref keywords(Py_BuildValue("{ss}", "", ""));
  return probe && positional && keywords &&
         or_decline(PyObject_Call(probe.get(), positional.get(), keywords.get())) == Py_True;
}

void let_go(Arguments holder) {
  for (PyObject* const& item : holder)
    Py_DECREF(std::exchange(const_cast<PyObject*&>(item), Py_None));
}

// If the interpreter is at `function(*arguments, **keywords)`, empties what nothing else has of the
// things that hold them. The caller has references of its own.
[[gnu::noinline]] void empty_spread(Frame* frame, PyObject* function, Arguments args,
                                    PyObject* names) {
  std::optional<Bytecode> bytecode;
  finds_memory([&] { bytecode = decode(code_of(frame)); });
  if (!bytecode) return;
  const Instruction& call = bytecode->instructions[bytecode->index_at[position(frame)]];
  int end = bytecode->locals + call.depth;
  release::Slot* operands = frame->localsplus + end - call.pops;
  if (depth(frame) != (release::kTaggedSlots ? end : -1) || release::peek(operands[0]) != function)
    return;
  Arguments positional = args.first(args.size() - (names ? Py_SIZE(names) : 0));
  Arguments values = args.subspan(positional.size());
  PyObject* tuple = spread_tuple(release::peek(operands[2]), positional, names);
  PyObject* dict = call.pops > 3 ? release::peek(operands[3]) : nullptr;
  if (!tuple || !has_values(dict, values)) return;
  if (Py_REFCNT(tuple) == 1 && !release::is_borrowed(operands[2]))
    let_go({&PyTuple_GET_ITEM(tuple, 0), positional.size()});
  if (!names) return;
  if (Py_REFCNT(dict) == 1 && !release::is_borrowed(operands[3])) PyDict_Clear(dict);
  let_go(array_owns_positional() ? args : values);
  PyErr_Clear();
}

// Where the interpreter's stack holds these arguments for a direct call of `function`, or null.
release::Slot* arguments_on_stack(Frame* frame, PyObject* function, PyObject* const* args,
                                  size_t count, bool has_names) {
  release::Slot* base = _PyFrame_Stackbase(frame);
  release::Slot* slots = nullptr;
  if constexpr (release::kTaggedSlots) {
    slots = frame->localsplus + depth(frame) - has_names - count;
  } else {
    slots = reinterpret_cast<release::Slot*>(const_cast<PyObject**>(args));
  }
  if (slots <= base || slots > base + code_of(frame)->co_stacksize) return nullptr;
  size_t written = frame->instr_ptr->op.arg;
  bool direct = count == written + 1
                    ? release::peek(slots[-1]) == function
                    : count == written && slots > base + 1 && !release::peek(slots[-1]) &&
                          release::peek(slots[-2]) == function;
  return direct && std::equal(
                       args, args + count, slots,
                       [](PyObject* arg, release::Slot slot) { return arg == release::peek(slot); })
             ? slots
             : nullptr;
}

}  // namespace

bool take_arguments(PyThreadState* thread, PyObject* function, PyObject* const* args, size_t count,
                    PyObject* names, PyObject** owned) {
  copy_words(args, static_cast<intptr_t>(count), owned);
  Frame* frame = thread->current_frame;
  bool runs_code = frame && frame->owner <= FRAME_OWNED_BY_FRAME_OBJECT;
  int opcode = runs_code && count ? running_opcode(frame) : NOP;
  release::Slot* slots =
      is_call(opcode) && may_be_on_stack(frame, args) && !_PyFrame_IsIncomplete(frame)
          ? arguments_on_stack(frame, function, args, count, names)
          : nullptr;
  for (size_t i = 0; i < count; i++) {
    // Where locals die last to first, the interpreter holds `self` in a variable of its own, and
    // lets go of it when the frame would have.
    bool is_self = release::kReleasesBackwards && slots && i + frame->instr_ptr->op.arg < count;
    if (slots && !is_self) {
      release::take(std::exchange(slots[i], release::slot_for(Py_None)));
    } else {
      Py_INCREF(args[i]);
    }
  }
  if (!release::is_spread_call(opcode) || !may_spread_into(frame, function)) return true;
  empty_spread(frame, function, {args, count}, names);
  return false;
}

}  // namespace ktjit::cpython
