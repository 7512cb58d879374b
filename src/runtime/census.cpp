#include "runtime/census.h"

#include "cpython/interpreter/frame.h"
#include "runtime/engine.h"

namespace ktjit::runtime {
namespace {

namespace monitoring = cpython::monitoring;
using namespace std::chrono_literals;

constexpr int kWeight = 24;
constexpr int kMostWeight = 4 * kWeight;
constexpr int kMutingsPerWeight = 8;
constexpr int kManyVisits = 4;
constexpr Clock::duration kSample = 500us;
constexpr Clock::duration kPeriod = kWeight * kSample;

// It lags by a few milliseconds, and costs a fraction of the exact one.
Clock::time_point roughly_now() { return Clock::time_point(read_clock(CLOCK_MONOTONIC_COARSE)); }

bool is_running(PyCodeObject* code, cpython::Frame* frame) {
  constexpr int kDeepest = 64;
  for (int i = 0; i < kDeepest && frame; i++, frame = cpython::calling_frame(frame)) {
    if (cpython::code_of(frame) == code) return true;
  }
  return false;
}

}  // namespace

bool Census::is_sampling() {
  if (is_sampling_) return is_sampling_ = Clock::now() - sample_start_ < kSample;
  Clock::time_point now = roughly_now();
  // A sample at each waking would always see the same part of a server's request.
  if (now - std::exchange(last_look_, now) > kPeriod &&
      engine->time_used() - used_at_sample_ < 2 * weight_ * kSample)
    next_sample_ = now + kPeriod * (engine->random() % kWeight) / kWeight;
  if (now < next_sample_) return false;
  sample_start_ = Clock::now();
  used_at_sample_ = engine->time_used();
  // Each place is heard once in a period, so many places call for a longer one.
  weight_ = std::clamp(std::exchange(mutings_, 0) / kMutingsPerWeight, kWeight, kMostWeight);
  next_sample_ = sample_start_ + weight_ * kSample;
  period_++;
  unmute_all();
  return is_sampling_ = true;
}

int Census::weigh(cpython::Frame* frame, Event event, Visits& visits) {
  Place here{cpython::code_of(frame), cpython::position(frame), event == Event::Jump};
  if (!here.is_jump && std::exchange(visits.last_period, period_) != period_)
    visits.count += visits.count < kManyVisits;
  if (event != Event::Entry && visits.count < kManyVisits) return keep_time(), 1;
  if (is_sampling()) return weight_;
  // An event mutes the one before it, so one is left to tell the time by. A loop that may still be
  // running keeps its own.
  Place before = std::exchange(latest_, here);
  if (before.code && before != here && !(before.is_jump && is_running(before.code, frame))) {
    mutings_ += mutings_ < kMostWeight * kMutingsPerWeight;
    auto mute = [&] {
      if (!monitoring::mute(muted_.emplace_back(before))) muted_.pop_back();
    };
    engine->attempt(std::ref(mute));
  }
  return 0;
}

void Census::unmute_all() {
  std::erase_if(muted_, monitoring::unmute);
  latest_ = {};
}

void Census::forget_places() {
  unmute_all();
  muted_.clear();
}

}  // namespace ktjit::runtime
