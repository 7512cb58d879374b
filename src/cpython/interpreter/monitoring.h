// ktjit as a tool of sys.monitoring, and what other tools are doing.
#pragma once

#include <cstdint>

#include "cpython/python.h"

namespace ktjit::cpython::monitoring {

// Each gives None, or `disable()` to hear no more of that instruction.
struct Callbacks {
  PyCFunctionFast start, resume, jump, instruction;
};

// Takes the tool id and registers the callbacks. False if another tool has the id.
bool attach(const Callbacks& callbacks);
// CPython's own JIT can crash on code that has events. Start-up turns it on after the hook has run.
void stop_own_jit();
// Turns the events that count calls, resumes and jumps on or off, for all code.
void listen(bool on);
// Turns the instruction events of one code object on or off.
void record(PyCodeObject* code, bool on);
// CPython renews a code object's events at its RESUME, which compiled code does not run. Without
// this, a frame that is handed back could have events that their tool has turned off.
void catch_up(PyThreadState* thread, PyCodeObject* code);
// When a second tool first shares an event, CPython starts a table of who listens to each
// instruction, and starts it empty. ktjit is that second tool, so it makes the table in time.
void keep_instruction_listeners(PyCodeObject* code);
// That cannot be done for all code at once. So while a tool has instruction events everywhere,
// ktjit has no events that it could share.
void note_stepping(PyObject* tool, bool steps);
PyObject* disable();

// An instruction that has a start, resume or jump event.
struct Place {
  PyCodeObject* code = nullptr;
  int offset = 0;
  bool is_jump = false;

  bool operator==(const Place&) const = default;
};
// As `disable()`, which CPython can only take back for all code and all tools at once. False if the
// event stays on, or was off.
bool mute(Place place);
// False if that has to wait, since another event covers the instruction.
bool unmute(Place place);

// The value of the thread's eval breaker while it has nothing to do. It changes whenever any tool
// changes its global events.
uintptr_t idle_breaker(PyThreadState* thread);
bool has_work(PyThreadState* thread);
// Serves signals, pending calls, the collector and other threads. False if that raised.
bool serve(PyThreadState* thread);

// Whether a debugger, profiler or other tool listens everywhere, or to this code.
bool others_listen(PyThreadState* thread);
bool others_listen_to(PyCodeObject* code);
// Whether an audit hook is installed.
intptr_t is_audited();

// Gives the other tools an event that the interpreter would have. The first needs an error set.
void report_exception(int event, PyCodeObject* code, int offset);
// For a frame that resumes at code unit `to` after `from`. False if a tool raised.
bool report_line(PyCodeObject* code, int from, int to);

// While it lives, code that a callback runs has events like any other.
class OutsideCallback {
 public:
  explicit OutsideCallback(PyThreadState* thread)
      : thread_(thread), event_(std::exchange(thread->what_event, -1)) {
    thread->tracing--;
  }
  ~OutsideCallback() {
    thread_->tracing++;
    thread_->what_event = event_;
  }
  OutsideCallback(const OutsideCallback&) = delete;
  OutsideCallback& operator=(const OutsideCallback&) = delete;

 private:
  PyThreadState* thread_;
  int event_;
};

// Whether going natively would leave the interpreter enough of its own C recursion allowance.
bool has_recursion_to_spare(PyThreadState* thread);

}  // namespace ktjit::cpython::monitoring
