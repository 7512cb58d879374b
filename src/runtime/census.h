// Counting by samples. An event costs as much as a short function, and a large program has millions
// in code that never gets hot. So there the starts and resumes that only count are muted for most
// of the time, and weigh more for the rest.
//
// No timer starts the next sample, since the program could tell. The events that are left do, and
// so what may run for long by itself, a loop or a recursion, is never muted.
#pragma once

#include <chrono>
#include <vector>

#include "cpython/interpreter/monitoring.h"

namespace ktjit::runtime {

class Census {
 public:
  // What the event at which `frame` stands adds to its count.
  int weigh(cpython::Frame* frame, bool may_mute);
  // Starts the next sample if it is due.
  void keep_time() {
    if (!muted_.empty()) is_sampling();
  }
  // Also before a code object dies.
  void unmute_all();

 private:
  using Place = cpython::monitoring::Place;

  bool is_sampling();

  std::chrono::steady_clock::time_point sample_start_;
  std::chrono::steady_clock::time_point next_sample_;
  std::chrono::steady_clock::time_point last_look_;
  bool is_sampling_ = false;
  std::vector<Place> muted_;
  Place latest_;
};

}  // namespace ktjit::runtime
