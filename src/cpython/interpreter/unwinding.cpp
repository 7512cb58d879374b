#include "cpython/internal.h"
//
#include <algorithm>

#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/monitoring.h"
#include "cpython/interpreter/unwinding.h"
#include "cpython/memory/memory.h"

namespace ktjit::cpython {
namespace {

// Instructions that belong to no code object. The offset of the RERAISE must miss every exception
// table, and it does wherever this array lies, as no code object is around it.
_Py_CODEUNIT private_return[] = {{.op = {RETURN_VALUE, 0}}};
_Py_CODEUNIT private_reraise[] = {{.op = {RERAISE, 1}}};

void trim_stack(Frame* frame, int slots) {
  while (depth(frame) > slots) {
    set_depth(frame, depth(frame) - 1);
    if (!release::is_number(frame->localsplus[depth(frame)]))
      Py_DECREF(take_slot(frame, depth(frame)));
  }
}

// Whether the interpreter runs the frame that has failed without a call of C code.
bool fails_in_line(Frame* frame, const Instruction& failed, bool in_callee) {
  switch (failed.opcode) {
    case Opcode::ForIter:
    case Opcode::Send: {
      PyObject* stepped = peek_slot(frame, depth(frame) - 1 - failed.cursor);
      return PyGen_CheckExact(stepped) || PyCoro_CheckExact(stepped);
    }
    case Opcode::Call:
    case Opcode::CallKeywords:
    case Opcode::CallSpread:
    case Opcode::LoadAttr:
    case Opcode::Subscript: return in_callee;
    default: return false;
  }
}

// The interpreter gives tools the code unit before the one that it would have run next.
int offset_for_tools(Frame* frame, const Bytecode& bytecode, const Instruction& failed,
                     bool in_callee) {
  if (fails_in_line(frame, failed, in_callee)) return failed.offset - 1;
  const Instruction* next = &failed + 1;
  if (next == std::to_address(bytecode.instructions.end())) return code_units(code_of(frame)) - 1;
  return next->start - !next->is_implied;
}

// Tools would see the private RERAISE, at an offset outside the code. So a twin takes all that the
// frame has and is popped, and the thread is deaf until the interpreter has cleared the husk.
void hide_from_tools(PyThreadState* thread) {
  Frame* husk = thread->current_frame;
  unlink_frame(thread);
  Frame* twin = push_frame(thread, Py_NewRef(function_of(husk)), code_of(husk));
  std::swap_ranges(husk->localsplus, _PyFrame_Stackbase(husk), twin->localsplus);
  std::swap(husk->f_locals, twin->f_locals);
  std::swap(husk->frame_obj, twin->frame_obj);
  if (twin->frame_obj) twin->frame_obj->f_frame = twin;
  twin->instr_ptr = husk->instr_ptr;
  pop_frame(thread);
  relink_frame(thread, husk);
  thread->tracing++;
  husk->f_locals = must_allocate([=] {
    return PyCapsule_New(thread, nullptr, [](PyObject*) { PyThreadState_Get()->tracing--; });
  });
}

}  // namespace

void add_traceback(PyThreadState* thread) {
  if (!PyErr_Occurred()) PyErr_SetString(PyExc_SystemError, "error return without exception set");
  if (_PyFrame_IsIncomplete(thread->current_frame)) return;
  PyObject* exception = PyErr_GetRaisedException();
  Ref frame(as_object(PyThreadState_GetFrame(thread)));
  PyErr_SetRaisedException(exception);
  if (frame) PyTraceBack_Here(as<PyFrameObject>(frame.get()));
}

PyObject* error_position(PyThreadState* thread) {
  return must_allocate([&] { return release::position_object(position(thread->current_frame)); });
}

bool unwind(PyThreadState* thread, const Bytecode& bytecode, const Instruction& failed,
            bool in_callee) {
  Frame* frame = thread->current_frame;
  PyCodeObject* code = code_of(frame);
  int offset = offset_for_tools(frame, bytecode, failed, in_callee);
  if (!failed.reraises) {
    add_traceback(thread);
    _PyEval_MonitorRaise(thread, frame, _PyCode_CODE(code) + offset);
  }
  trim_stack(frame, bytecode.locals + (failed.handler < 0 ? 0 : failed.handler_depth));
  if (failed.handler < 0) {
    monitoring::report_exception(PY_MONITORING_EVENT_PY_UNWIND, code, offset);
    return false;
  }
  int handler = bytecode.instructions[failed.handler].start;
  if (failed.keeps_position) push_value(frame, error_position(thread));
  monitoring::report_exception(PY_MONITORING_EVENT_EXCEPTION_HANDLED, code, handler);
  push_value(frame, PyErr_GetRaisedException());
  set_position(frame, handler);
  return true;
}

void redirect_to_return(PyThreadState* thread, PyObject* result) {
  push_value(thread->current_frame, result);
  thread->current_frame->instr_ptr = private_return;
}

void redirect_to_raise(PyThreadState* thread) {
  Frame* frame = thread->current_frame;
  PyObject* error = PyErr_GetRaisedException();
  // A generator's own handler raises last, so the interpreter has had its frame back by then.
  if (frame->owner == FRAME_OWNED_BY_THREAD &&
      (monitoring::others_listen(thread) || monitoring::others_listen_to(code_of(frame)))) {
    hide_from_tools(thread);
  }
  push_value(frame, error_position(thread));
  push_value(frame, error);
  frame->instr_ptr = private_reraise;
}

}  // namespace ktjit::cpython
