// Finds out, at each tick, what kind of code a thread is in and for which Python code it runs.
#pragma once

#include <vector>

#include "cpython/interpreter/whereabouts.h"

namespace ktjit::runtime {

class Version;

namespace sampler {

enum class Activity : uint8_t {
  Compiled,
  Interpreter,
  C,
  Compiling,
  // CPython's own C code, below the interpreter. It is the interpreter's time unless the
  // instruction is a call, which only a holder of the GIL can look up.
  Runtime,
};
constexpr int kActivities = 5;

// Compiled code tells its frames where it is only at escapes.
constexpr int kSomewhere = -1;

struct Sample {
  cpython::Whereabouts where;
  Activity activity = Activity::C;
  long ticks = 0;
};

// Also in a forked child, which starts with no samples.
void start();
void stop();
// Hands over the samples since the last call. Their code objects may have died.
std::vector<Sample> take();

void add(const Version& version);

// What this thread is compiling, or null.
extern thread_local PyCodeObject* compiling __attribute__((tls_model("initial-exec")));

}  // namespace sampler
}  // namespace ktjit::runtime
