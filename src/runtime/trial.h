// Compiled code can lose to the interpreter, where a loop is huge or leaves nearly everything to C.
// Such a loop counts its turns. Once it has had many, both ways run it for a while, in turn. If the
// interpreter is clearly faster each time, the code's versions are withdrawn.
#pragma once

#include <chrono>
#include <cstdint>

namespace ktjit::runtime {

struct Code;
struct Gate;

class Trial {
 public:
  // For code that has gained or lost a version. It also sets the code's entry.
  void reset(Code& code);
  // Compiled code has used up its turns. False if it is to exit.
  bool renew_turns(Code& code);

  bool is_running() const { return stage_ == Stage::Compiled || stage_ == Stage::Interpreted; }
  // Notes an arrival while it runs. False if the interpreter is to go on.
  bool admits(Code& code, const Gate& gate, bool is_turn);
  bool is_lost() const { return stage_ == Stage::Lost; }

 private:
  using Clock = std::chrono::steady_clock;
  enum class Stage : uint8_t { Waiting, Compiled, Interpreted, Won, Lost };

  int turns_of_stretch(const Code& code) const;
  void enter(Code& code, Stage stage);

  Stage stage_ = Stage::Waiting;
  uint8_t losses_ = 0;
  int turns_ = 0;  // of the interpreter
  int arrivals_ = 0;
  Clock::time_point start_;
  Clock::duration compiled_time_{};
};

}  // namespace ktjit::runtime
