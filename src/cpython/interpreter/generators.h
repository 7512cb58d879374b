// Generators and coroutines stay CPython's own objects. Compiled code makes and resumes them.
#pragma once

#include <cstdint>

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

bool is_delegating(PyObject* generator);
// Enters each generator that passes what it is sent on to another, standing at the instruction that
// sends, while `may_pass` agrees to its code. Gives the one at the end, and counts the others.
PyObject* enter_delegating(PyThreadState* thread, PyObject* generator,
                           bool (*may_pass)(PyCodeObject*), int& count);
// Suspends so many of them again.
void suspend_delegating(PyThreadState* thread, int count);
// Sets the error with which `next` reports that a generator has returned this.
void stop_iteration(PyObject* value);
PyObject* generator_of(Frame* frame);
// What a generator's state may be. Those below kRunning can be resumed.
extern const int kNotStarted, kSuspended, kDelegating, kRunning, kFinished;

// Sends `next()`, `for` in compiled code, C consumers and asyncio's tasks through `resume`, which
// may pass them on to `resume_interpreted`.
void route_resumes(sendfunc resume);
PySendResult resume_interpreted(PyObject* generator, PyObject* value, PyObject** result);

}  // namespace ktjit::cpython
