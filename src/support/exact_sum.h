#pragma once

#include <utility>

namespace ktjit {

// Adds to `total`, and gives what the rounding has lost.
inline double add_exactly(double& total, double addend) {
  double before = std::exchange(total, total + addend);
  double taken = total - before;
  return (before - (total - taken)) + (addend - taken);
}

}  // namespace ktjit
