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

// False if the code is declined or memory is short, which leaves nothing behind.
bool compile(Environment& environment, const frontend::Request& request, const Switches& switches,
             x64::Target target, Compiled& out) noexcept;

// The final IR that `compile` would make machine code of, or nothing if it would decline.
std::string list_ir(Environment& environment, const frontend::Request& request,
                    const Switches& switches) noexcept;

}  // namespace ktjit::jit
