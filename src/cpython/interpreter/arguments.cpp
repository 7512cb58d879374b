#include "cpython/memory/heap.h"
//
#include <internal/pycore_instruments.h>

#include <algorithm>

#include "cpython/interpreter/arguments.h"
#include "cpython/interpreter/frame.h"
#include "cpython/objects/sequences.h"

namespace ktjit::cpython {
namespace {

// The table of what line events cover differs between micro releases.
[[gnu::noinline]] int written_opcode(Frame* frame) {
  Ref bytes(or_decline(PyCode_GetCode(code_of(frame))));
  return bytes ? uint8_t(PyBytes_AS_STRING(bytes.get())[2 * size_t(position(frame))]) : NOP;
}

int running_opcode(Frame* frame) {
  int opcode = frame->instr_ptr->op.code;
  if (opcode == INSTRUMENTED_LINE) [[unlikely]]
    return written_opcode(frame);
  return opcode == INSTRUMENTED_INSTRUCTION
             ? code_of(frame)->_co_monitoring->per_instruction_opcodes[position(frame)]
             : opcode;
}

// A specialized call whose guard fails goes on as an unspecialized one, under its own opcode.
bool is_call(int opcode) {
  return opcode == CALL || opcode == CALL_KW || opcode == INSTRUMENTED_CALL ||
         opcode == INSTRUMENTED_CALL_KW ||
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
  return !release::is_spread_call(opcode) || !may_spread_into(frame, function);
}

}  // namespace ktjit::cpython
