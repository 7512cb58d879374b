// The interpreter's frames: reading, building and running them.
#pragma once

#include "cpython/code/bytecode.h"

namespace ktjit::cpython {

Frame* current_frame(PyThreadState* thread);
Frame* previous_frame(Frame* frame);
// The nearest frame below that runs Python code, or null.
Frame* calling_frame(Frame* frame);
PyCodeObject* code_of(Frame* frame);
PyObject* function_of(Frame* frame);
PyObject* globals_of(Frame* frame);
PyObject* builtins_of(Frame* frame);
PyObject* locals_of(Frame* frame);
bool is_called_from_c(Frame* frame);
// Whether the frame runs for the sake of an import, as far as a short look can tell.
bool is_importing(Frame* frame);
bool has_frame_object(Frame* frame);

// Positions count code units.
int position(Frame* frame);
const void* address_of_position(Frame* frame);
void set_position(Frame* frame, int offset);

// Slots are the locals and then the stack. An empty one reads and writes as absent().
PyObject* peek_slot(Frame* frame, int slot);
PyObject* take_slot(Frame* frame, int slot);
void put_slot(Frame* frame, int slot, PyObject* owned);
int depth(Frame* frame);
void set_depth(Frame* frame, int slots);
void push_value(Frame* frame, PyObject* owned);
// For what is neither absent() nor a position.
void push_object(Frame* frame, PyObject* owned);
PyObject* pop_value(Frame* frame);

// Makes the slots from `first` on plain owned references, which is how compiled code reads them.
void own_slots(Frame* frame, int first);
// Gives an iterator to each loop that the interpreter steps by an index, in a frame that is about
// to run the instruction at `index`. False if one has to keep its index, and so the interpreter.
bool clear_cursors(Frame* frame, const Bytecode& bytecode, intptr_t index);
// The iterator that compiled code has where the interpreter steps through `sequence` by an index,
// or null.
Ref iterator_in_place_of(PyObject* sequence);

// Makes a frame with empty locals the current one. It takes over the reference to `function`.
Frame* push_frame(PyThreadState* thread, PyObject* function, PyCodeObject* code);
// Clears and pops the current frame, which must own its function.
void pop_frame(PyThreadState* thread);
// Runs the current frame to its end in the interpreter, which pops it.
PyObject* evaluate(PyThreadState* thread);

// Compiled code pushes and pops frames itself, and calls these at the ends of a stack chunk.
void* grow_frame_stack(PyThreadState* thread, intptr_t slots);
void shrink_frame_stack(PyThreadState* thread, Frame* frame);
// Pops a frame that compiled code pushed and whose locals it has given up. Always gives None.
PyObject* pop_compiled_frame(PyThreadState* thread);

// Takes the current frame out of the chain while something else runs in its place, and back in.
void unlink_frame(PyThreadState* thread);
void relink_frame(PyThreadState* thread, Frame* frame);

// Tells a sampling profiler that the current frame is about to leave the chain.
void note_leaving(PyThreadState* thread);

PyObject* new_function(PyObject* code, PyObject* globals);

}  // namespace ktjit::cpython
