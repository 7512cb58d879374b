// Interrupts threads as they use the processor, in a way that the program cannot notice.
//
// A thread that samples would make `fork` warn, and `setitimer` and SIGPROF are the program's to
// use. So each thread gets a timer on its own CPU clock, which never cuts a wait short and ends at
// `fork` and `exec`. Its signal is one that the C library keeps for itself, and so hides from
// `sigaction`, signal masks and `sigwait`.
#pragma once

#include <chrono>
#include <cstdint>

namespace ktjit::runtime::ticker {

constexpr std::chrono::milliseconds kTick{1};

// The instruction, stack and frame pointers of an interrupted thread.
struct Interruption {
  uintptr_t at;
  const uintptr_t* stack;
  const uintptr_t* frame;
};

// Runs in a signal handler. The kernel reports late, so one call can stand for several ticks.
using Listener = void (*)(const Interruption& thread, int ticks);

// Follows the calling thread. A forked child must call it again.
void start(Listener listener);
void stop();
// Does nothing unless the ticker has been started.
void follow_this_thread();

}  // namespace ktjit::runtime::ticker
