// Powers of floats. The C library's `pow` is not always the nearest float, so a square or a root
// may stand in for it only where the true result is too near a float for `pow` to give another.
#include <bit>
#include <cfloat>
#include <cmath>

#include "jit/frontend/builder/helper.h"
#include "jit/frontend/lowering.h"
#include "support/exact_sum.h"

namespace ktjit::frontend {
namespace {

// glibc and musl state an error of under 0.55 units in the last place.
constexpr double kSafeError = 0.44;

// If it saw the call and knew the exponent, the C++ compiler would multiply instead.
double (*const volatile library_pow)(double, double) = std::pow;

// Gives NaN for every case in which Python does more than the C library.
double float_power(double base, double exponent) {
  double result = library_pow(base, exponent);
  bool ordinary =
      std::isfinite(base) && std::isfinite(exponent) && (std::abs(result) >= DBL_MIN || base == 0);
  return ordinary ? result : NAN;
}

// Exactly what `square` lacks of `value` squared, from halves whose products are not rounded.
double error_of_square(double value, double square) {
  double scaled = value * (0x1p27 + 1);
  double high = scaled - (scaled - value);
  double low = value - high;
  return high * high - square + 2 * high * low + low * low;
}

// Of a positive float, the distance to the one below it, which is never more than to the next.
double spacing_at(double value) {
  return value - std::bit_cast<double>(std::bit_cast<uint64_t>(value) - 1);
}

bool is_moderate(double value) { return value > 1e-200 && value < 1e200; }

double float_square(double base) {
  double square = base * base;
  bool safe = is_moderate(square) &&
              std::abs(error_of_square(base, square)) < kSafeError * spacing_at(square);
  return safe ? square : float_power(base, 2);
}

double float_root(double base) {
  if (!is_moderate(base)) return float_power(base, 0.5);
  double root = std::sqrt(base);
  double square = root * root;
  double excess = square - base + error_of_square(root, square);
  return std::abs(excess) < 2 * root * kSafeError * spacing_at(root) ? root
                                                                     : float_power(base, 0.5);
}

// `math.hypot` rounds a value that has about a hundred correct bits, and so does this. They agree
// unless that is next to the middle of two floats, where this gives NaN.
double float_norm(double x, double y, double z) {
  constexpr double kDoubt = 0x1p-30;
  double sum = 0;
  double error = 0;
  for (double part : {x, y, z}) {
    double square = part * part;
    error += add_exactly(sum, square) + error_of_square(part, square);
  }
  if (!is_moderate(sum)) return x == 0 && y == 0 && z == 0 ? 0 : NAN;
  double root = std::sqrt(sum);
  double square = root * root;
  double lack = (sum - square - error_of_square(root, square) + error) / (2 * root);
  return root + lack * (1 - kDoubt) == root + lack * (1 + kDoubt) ? root + lack : NAN;
}

const ir::Helper kNorm = helper<float_norm>({.name = "float_norm", .traits = ir::kValue});
const ir::Helper kPower = helper<float_power>({.name = "float_power", .traits = ir::kValue});
const ir::Helper kSquare = helper<float_square>({.name = "float_square", .traits = ir::kValue});
const ir::Helper kRoot = helper<float_root>({.name = "float_root", .traits = ir::kValue});

}  // namespace

Instr* norm_of(Builder& b, Instr* x, Instr* y, Instr* z) {
  return guard_finite(b, b.call(kNorm, {x, y, z}));
}

Instr* power_of_float(Builder& b, Instr* base, Instr* exponent) {
  return guard_finite(b, exponent == b.real(2)     ? b.call(kSquare, {base})
                         : exponent == b.real(0.5) ? b.call(kRoot, {base})
                                                   : b.call(kPower, {base, exponent}));
}

}  // namespace ktjit::frontend
