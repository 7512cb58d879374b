// What the runtime keeps for a code object, and its compiled versions.
#pragma once

#include <memory>
#include <vector>

#include "cpython/interpreter/monitoring.h"
#include "jit/compiler.h"
#include "runtime/census.h"
#include "runtime/trial.h"

namespace ktjit::runtime {

class Engine;
struct Code;

class Version final : public ktree::Dependent {
 public:
  using Kind = frontend::Request::Kind;

  Version(Engine& engine, Code& code, const frontend::Request& request, jit::Cell* cell);
  ~Version() = default;
  void invalidate() override;
  std::string describe() const override { return name; }

  Engine& engine;
  Code& code;  // kept by the assumptions
  const Kind kind;
  const int index;
  const jit::Signature signature;
  const std::string name;
  jit::Cell* const cell;
  jit::Compiled compiled;
  ktree::Edge valid;  // for the versions that call it directly
  uint32_t born = 0;  // on the profiles' clock
  uint32_t exits = 0;
  // What an in-frame version takes the frame to have, or null.
  PyObject* globals = nullptr;
  PyObject* builtins = nullptr;
  PyObject* locals = nullptr;
};

// A place at which the interpreter can hand over: the top, a loop's head, or after a yield.
struct Gate {
  enum class Stage : uint8_t { Counting, Recording, Recorded, Declined };

  int index = 0;  // the top has 0
  Stage stage = Stage::Counting;
  bool is_loop = false;
  int count = 0;
  int wait = 1;  // multiplies the count at which it is hot
  Version* version = nullptr;
};

struct Code final : jit::Unit {
  using Unit::Unit;

  Gate& gate(int index);
  Version* version_at(int index) const {
    auto found = std::ranges::lower_bound(gates, index, {}, &Gate::index);
    return found != gates.end() && found->index == index ? found->version : nullptr;
  }
  bool is_recording() const { return recording_budget > 0; }

  Gate top;
  std::vector<Gate> gates;  // the others, in order
  std::vector<std::unique_ptr<Version>> versions;
  Trial trial;
  int recording_budget = 0;  // instructions
  int rounds = 0;            // versions that have been thrown away
  int unseen_rounds = 0;
  int forced_rounds = 0;
  int streak = 0;  // turns of the loop at `streak_index`, with none of another between them
  int streak_index = 0;
  int loop_turns = 0;    // since the last call or resume
  int traced = 0;        // times that it has been recorded as a callee
  int trace_depth = 0;   // and how far below the hot code that was
  int traced_calls = 0;  // in the last of them
  Visits visits{};
  bool is_recursive = false;
  bool is_compiling_quietly = false;
  const bool has_simple_parameters =
      !(code->co_flags & (CO_VARARGS | CO_VARKEYWORDS)) && !code->co_kwonlyargcount;
  // With so many positional arguments and no others, a call goes straight to `entry`.
  intptr_t direct_count = -1;
  bool is_monitored = cpython::monitoring::others_listen_to(code);  // now, or at some time
  bool is_unheard = false;                                          // its start event is off
  std::optional<bool> takes_entry;  // whether its functions may get a vectorcall entry of ours
  PyObject* last_called_from_c = nullptr;
};

}  // namespace ktjit::runtime
