// Counting by samples. An event costs as much as a short function, and a large program has millions
// in code that never gets hot. So there the events that only count are muted for most
// of the time, and weigh more for the rest.
//
// No timer starts the next sample, since the program could tell. The events that are left do, and
// so what may run for long by itself, a loop or a recursion, is muted only in code that has been
// entered in several periods without getting hot.
#pragma once

#include <chrono>
#include <vector>

#include "cpython/interpreter/monitoring.h"

namespace ktjit::runtime {

// In how many periods a code object has been entered.
struct Visits {
  uint8_t count;
  uint8_t last_period;
};

class Census {
 public:
  enum class Event : uint8_t { Entry, Recursion, Jump };

  // What the event at which `frame` stands adds to its count.
  int weigh(cpython::Frame* frame, Event event, Visits& visits);
  // Starts the next sample if it is due.
  void keep_time() {
    if (!muted_.empty()) is_sampling();
  }
  // The same, for events that are too frequent to look at the clock.
  void keep_time_rarely() {
    if (++ticks_ % 16 == 0) keep_time();
  }
  void unmute_all();
  // Before a code object dies.
  void forget_places();

 private:
  using Place = cpython::monitoring::Place;

  bool is_sampling();

  std::chrono::steady_clock::time_point sample_start_;
  std::chrono::steady_clock::time_point next_sample_;
  std::chrono::steady_clock::time_point last_look_;
  std::chrono::steady_clock::duration used_at_sample_{};
  bool is_sampling_ = false;
  uint8_t period_ = 0;
  uint8_t ticks_ = 0;
  int weight_ = 0;
  int mutings_ = 0;  // in this period
  std::vector<Place> muted_;
  Place latest_;
};

}  // namespace ktjit::runtime
