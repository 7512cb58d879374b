// The pipeline: profile and tree in, machine code and side tables out.
#pragma once

#include <string>
#include <vector>

#include "jit/exits.h"
#include "jit/frontend/build.h"
#include "jit/x64/emit.h"

namespace ktjit::jit {

// What KTJIT_DEBUG changes in a compilation.
struct Switches {
  bool verify = false;
  bool dump = false;
  bool spill = false;
  bool force_exits = false;
  std::vector<std::string> without;

  bool runs(std::string_view pass) const {
    return std::ranges::find(without, pass) == without.end();
  }
};

struct Compiled {
  frontend::Assumptions assumptions;
  ExitTable exits;
  x64::MachineCode code{};
};

// It goes in steps, and the program may run between them. The first finds all the assumptions.
class Compilation {
 public:
  // Code that is declined, or for which memory is short, leaves nothing behind.
  enum class Progress : uint8_t { Unfinished, Finished, Declined };

  Compilation(Environment& environment, frontend::Request request, const Switches& switches)
      : environment_(environment), request_(std::move(request)), switches_(switches) {}

  Progress step(const x64::Target& target, Compiled& out) noexcept;
  // The final IR that it would make machine code of, or nothing if it would decline.
  std::string list_ir() noexcept;

 private:
  bool refine(frontend::Assumptions& assumptions);
  bool emit(x64::Target target, Compiled& out);

  Environment& environment_;
  frontend::Request request_;
  const Switches& switches_;
  Arena arena_;
  ir::Graph* graph_ = nullptr;
  size_t passes_done_ = 0;
};

}  // namespace ktjit::jit
