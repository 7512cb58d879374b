// Describes a C++ function to the IR, from its own type.
#pragma once

#include <type_traits>

#include "cpython/python.h"
#include "jit/ir/ops.h"

namespace ktjit::frontend {

template <auto Function, class Result, class... Args>
ir::Helper describe(Result (* /*function*/)(Args...), ir::Helper helper) {
  // A register holds only as many bits of a result as its type has.
  if constexpr (std::is_same_v<Result, bool> || std::is_same_v<Result, int>) {
    helper.address =
        reinterpret_cast<const void*>(+[](Args... args) -> intptr_t { return Function(args...); });
  } else {
    helper.address = reinterpret_cast<const void*>(Function);
  }
  helper.result = std::is_void_v<Result>              ? ir::Rep::None
                  : std::is_same_v<Result, double>    ? ir::Rep::Float
                  : std::is_same_v<Result, PyObject*> ? ir::Rep::Object
                                                      : ir::Rep::Int;
  return helper;
}

template <auto Function>
ir::Helper helper(ir::Helper description) {
  return describe<Function>(Function, description);
}

}  // namespace ktjit::frontend
