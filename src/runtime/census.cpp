#include "runtime/census.h"

#include "cpython/interpreter/frame.h"
#include "runtime/engine.h"

namespace ktjit::runtime {
namespace {

namespace monitoring = cpython::monitoring;
using namespace std::chrono_literals;

constexpr int kWeight = 24;
constexpr Clock::duration kSample = 500us;
constexpr Clock::duration kPeriod = kWeight * kSample;

// It lags by a few milliseconds, and costs a fraction of the exact one.
Clock::time_point roughly_now() { return Clock::time_point(read_clock(CLOCK_MONOTONIC_COARSE)); }

}  // namespace

bool Census::is_sampling() {
  if (is_sampling_) return is_sampling_ = Clock::now() - sample_start_ < kSample;
  Clock::time_point now = roughly_now();
  // A sample at each waking would always see the same part of a server's request.
  if (now - std::exchange(last_look_, now) > kPeriod)
    next_sample_ = now + kPeriod * (engine->random() % kWeight) / kWeight;
  if (now < next_sample_) return false;
  sample_start_ = Clock::now();
  next_sample_ = sample_start_ + kPeriod;
  unmute_all();
  return is_sampling_ = true;
}

int Census::weigh(cpython::Frame* frame, bool may_mute) {
  Place here{cpython::code_of(frame), cpython::position(frame)};
  if (!may_mute) return keep_time(), 1;
  if (is_sampling()) return kWeight;
  // An event mutes the one before it. So whatever repeats keeps one, to tell the time by.
  Place before = std::exchange(latest_, here);
  if (before.code && before != here) {
    auto mute = [&] {
      if (!monitoring::mute(muted_.emplace_back(before))) muted_.pop_back();
    };
    engine->attempt(std::ref(mute));
  }
  return 0;
}

void Census::unmute_all() {
  for (Place place : muted_) monitoring::unmute(place);
  muted_.clear();
  latest_ = {};
}

}  // namespace ktjit::runtime
