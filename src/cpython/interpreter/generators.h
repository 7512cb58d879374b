// Generators and coroutines stay CPython's own objects. Compiled code makes and resumes them.
#pragma once

#include <cstdint>
#include <span>

#include "cpython/python.h"

namespace ktjit::cpython {

PyTypeObject* generator_type(const PyCodeObject* code);
// A generator of `function` that has yet to start and stands at code unit `offset`. It takes over
// the references in `locals`, which go on into its stack.
PyObject* new_generator(PyObject* function, intptr_t offset, PyObject** locals, intptr_t count);
// The thread state's field that must be zero for that: a coroutine's origin needs frames.
extern const int kOriginTrackingOffset;

// The frame of a generator that `value` may be sent to, or null.
Frame* resumable_frame(PyObject* generator, PyObject* value);
bool has_started(PyObject* generator);

// Makes the generator's frame the current one, as a resume does before its first instruction.
void enter_generator(PyThreadState* thread, PyObject* generator);
// Does what is left of a yield once the frame holds its locals and stack.
void suspend_generator(PyThreadState* thread, PyObject* generator, bool delegating);
bool is_suspended(PyObject* generator);

// Pops the current frame, a generator's that has returned, by the short paths if it can.
void finish_generator(PyThreadState* thread);
// The same as a quiet release. False, having changed nothing, if there is more to do.
bool finish_generator_quietly(PyThreadState* thread);

// So many calls before the recursion limit, each frame of a chain is resumed on its own.
constexpr int kSpareCalls = 16;

bool is_delegating(PyObject* generator);
Frame* frame_of(PyObject* generator);
// Of a frame that is suspended in a delegation, or stands at the instruction that sends.
PyObject* delegate_of(Frame* frame);
// Enters a generator that passes what it is sent on to another, standing at that instruction.
void enter_waiting(PyThreadState* thread, PyObject* generator);
// Does so for each of these, below the generator that is running.
void enter_below(PyThreadState* thread, std::span<PyObject* const> waiting);
// Does so down a chain, while `may_pass` agrees to the code. Gives the generator at the end, and
// adds the others to `count`.
PyObject* enter_delegating(PyThreadState* thread, PyObject* generator,
                           bool (*may_pass)(PyCodeObject*), int& count);
// Suspends so many of them again.
void suspend_delegating(PyThreadState* thread, int count);

// Sets the error with which `next` reports that a generator has returned this.
void stop_iteration(PyObject* value);
// For a loop whose generator has returned, with that error or none. If a tool has begun to listen,
// compiled code is about to exit, and the interpreter needs the result to report the end.
void keep_result_for_tools(PyThreadState* thread);
PyObject* take_kept_result();
PyObject* generator_of(Frame* frame);
// What a generator's state may be. Those below kRunning can be resumed.
extern const int kNotStarted, kSuspended, kDelegating, kRunning, kFinished;

// Sends `next()`, `for` in compiled code, C consumers and asyncio's tasks through `resume`, which
// may pass them on to `resume_interpreted`.
void route_resumes(sendfunc resume);
PySendResult resume_interpreted(PyObject* generator, PyObject* value, PyObject** result);

}  // namespace ktjit::cpython
