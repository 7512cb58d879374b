#include "runtime/trial.h"

#include <climits>

#include "runtime/engine.h"

namespace ktjit::runtime {
namespace {

using namespace std::chrono_literals;

constexpr int kStretchesBeforeTrial = 100;
constexpr int kLossesInARow = 6;
constexpr double kMargin = 1.1;
// Code that has been withdrawn has no events, so they do not count against the interpreter.
constexpr Clock::duration kCostOfEvent = 25ns;
constexpr int kArrivalsPerLook = 16;  // at the clock

}  // namespace

// A few hundred microseconds' worth at first. Each round has twice that of the one before, so work
// that comes every so many turns cannot always fall to the same side.
int Trial::turns_of_stretch(const Code& code) const {
  constexpr int kInstructions = 80'000;
  if (engine->settings.force_losses) return 2;
  return std::clamp(kInstructions / (code.sites_seen + 1), 20, 1000) << losses_;
}

void Trial::enter(Code& code, Stage stage) {
  stage_ = stage;
  if (stage == Stage::Waiting) losses_ = 0;
  bool is_open = code.top.version && stage != Stage::Interpreted;
  code.entry = is_open ? code.top.version->compiled.code.start : engine->stubs.uncompiled;
  if (stage == Stage::Interpreted) engine->census.unmute_all();
  int stretch = turns_of_stretch(code);
  int stretches = engine->settings.force_losses ? 1 : kStretchesBeforeTrial;
  code.turns_left = stage == Stage::Waiting       ? stretch * stretches
                    : stage == Stage::Compiled    ? stretch
                    : stage == Stage::Interpreted ? 0
                                                  : INT_MAX;
  turns_ = arrivals_ = 0;
  start_ = Clock::now();
}

void Trial::reset(Code& code) {
  // A frame that the trial has sent to the interpreter may need a new version to come back by.
  enter(code, stage_ == Stage::Compiled || is_lost() ? stage_ : Stage::Waiting);
}

bool Trial::renew_turns(Code& code) {
  const Settings& settings = engine->settings;
  bool is_timed = settings.force_losses || !(settings.eager || settings.switches.verify);
  if (stage_ == Stage::Compiled) {
    compiled_time_ = Clock::now() - start_;
    enter(code, Stage::Interpreted);
  } else if (stage_ == Stage::Waiting) {
    enter(code, is_timed ? Stage::Compiled : Stage::Won);
  } else {
    code.turns_left = stage_ == Stage::Interpreted ? 0 : INT_MAX;
  }
  return stage_ != Stage::Interpreted;
}

bool Trial::admits(Code& code, const Gate& gate, bool is_turn) {
  if (stage_ == Stage::Compiled) {
    // A turn that the interpreter runs says nothing about compiled code.
    if (is_turn && !gate.version) enter(code, Stage::Compiled);
    return code.turns_left -= is_turn && code.turns_left > 1, true;
  }
  // The first is the turn at which compiled code has stopped.
  if (!arrivals_++) start_ = Clock::now();
  bool is_complete = (turns_ += is_turn) > turns_of_stretch(code);
  if (!is_complete && arrivals_ % kArrivalsPerLook) return false;
  Clock::duration taken = Clock::now() - start_ - arrivals_ * kCostOfEvent;
  if (taken * kMargin >= compiled_time_ && !engine->settings.force_losses) {
    enter(code, Stage::Won);
  } else if (is_complete) {
    enter(code, ++losses_ < kLossesInARow ? Stage::Compiled : Stage::Lost);
    if (is_lost()) engine->refuse(code.code);
  }
  return stage_ != Stage::Interpreted && !is_lost();
}

}  // namespace ktjit::runtime
