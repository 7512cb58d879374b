// Machine code that all versions share.
#pragma once

#include <cstdint>
#include <optional>

#include "cpython/interpreter/calls.h"
#include "jit/exits.h"
#include "jit/x64/code_space.h"

namespace ktjit::x64 {

// What generated code needs from the runtime.
struct Services {
  // Gives the address at which the version goes on, or null to make it return as exited.
  void* (*on_exit)(jit::Registers* registers, jit::Cell* cell, uint32_t exit);
  // Runs the frames that an exited version has left, and gives the result of its call.
  PyObject* (*finish_exit)(PyThreadState* thread);
  // Stands in for a function that has no version. The call's operands are in `arguments`.
  PyObject* (*call_uncompiled)(PyThreadState* thread);
};

// The function and its arguments, on their way between C++ and a version. Those that do not fit in
// registers stay here in a call between versions too.
constexpr int kArgumentsInRegisters = 7;
extern PyObject* arguments[cpython::kMaxParameters + 1];

// Versions call each other only while the stack pointer is above this.
extern constinit thread_local uintptr_t stack_floor __attribute__((tls_model("initial-exec")));

// Under the `exits` debug switch, exits are forced whenever this counts down to zero.
extern int32_t forced_exit_countdown;

struct Outcome {
  static constexpr uintptr_t kExited = 1;
  PyObject* value;
  intptr_t stop;  // of an in-frame version

  jit::Leaving leaving() const {
    return static_cast<jit::Leaving>(stop & ((1 << jit::kLeavingBits) - 1));
  }
  intptr_t instruction() const { return stop >> jit::kLeavingBits; }
  bool exited() const { return reinterpret_cast<uintptr_t>(value) == kExited; }
};

struct Stubs {
  // It reads as many arguments as there are registers for, and a version finds the rest itself.
  Outcome (*enter)(PyThreadState* thread, const void* code, PyObject* function,
                   PyObject* const* args);
  Outcome (*enter_frame)(PyThreadState* thread, const void* code, PyObject* function);
  const void* uncompiled;
  const void* exit;  // the exit's number is on the stack, and the version's cell in r11
  const void* finish_exit;

  // These preserve all but the scratch registers. Operands are in rax, r11 and xmm15.
  const void* box_int;
  const void* box_float;
  const void* unbox_wide;   // sets the carry flag if the int does not fit
  const void* replace_int;  // the value, and the slot's address
  const void* release[2];   // of a last reference; the second preserves the float registers too
  const void* drop;
  const void* increment;  // for builds that count all references
  const void* grow_list;
  const void* push_frame;  // the function, and the code
  const void* pop_frame;

  std::vector<std::pair<const char*, std::span<const uint8_t>>> all;
};

std::optional<Stubs> make_stubs(CodeSpace& space, const Services& services);

}  // namespace ktjit::x64
