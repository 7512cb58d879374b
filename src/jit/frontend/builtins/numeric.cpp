// Builtins that take or give numbers.
#include <cfloat>
#include <cmath>
#include <numbers>
#include <numeric>

#include "cpython/objects/library.h"
#include "cpython/objects/text.h"
#include "jit/frontend/builtins/call.h"

namespace ktjit::frontend {
namespace {

using cpython::Operator;

double round_to_even(double value) { return std::nearbyint(value); }
const ir::Helper kRound = helper<round_to_even>({.name = "round", .traits = ir::kValue});
const ir::Helper kOrdinal =
    helper<cpython::ordinal_of>({.name = "ordinal_of", .traits = ir::kValue});

int64_t power_modulo(int64_t base, int64_t exponent, int64_t modulus) {
  auto times = [=](uint64_t a, uint64_t b) {
    return modulus >> 32 ? static_cast<uint64_t>(__uint128_t{a} * b % uint64_t(modulus))
                         : a * b % modulus;
  };
  uint64_t result = 1 % modulus;
  for (uint64_t square = base % modulus; exponent; exponent >>= 1, square = times(square, square)) {
    if (exponent & 1) result = times(result, square);
  }
  return static_cast<int64_t>(result);
}
int64_t common_divisor(int64_t a, int64_t b) { return std::gcd(a, b); }

const ir::Helper kRoundTo =
    helper<cpython::round_to_digits>({.name = "round_to", .traits = ir::kValue});
const ir::Helper kParseInt =
    helper<cpython::parse_int>({.name = "parse_int", .traits = ir::kValue});
const ir::Helper kParseFloat =
    helper<cpython::parse_float>({.name = "parse_float", .traits = ir::kValue});
const ir::Helper kPowerModulo =
    helper<power_modulo>({.name = "power_modulo", .traits = ir::kValue});
const ir::Helper kCommonDivisor = helper<common_divisor>({.name = "gcd", .traits = ir::kValue});
const ir::Helper kRandomWord = helper<cpython::random_word>(
    {.name = "random_word", .traits = ir::kWrites, .heap = heap::kIterators});
const ir::Helper kRandomFraction = helper<cpython::random_fraction>(
    {.name = "random_fraction", .traits = ir::kWrites, .heap = heap::kIterators});

// The C library's result stands wherever it is finite.
template <double (*Function)(double)>
bool lower_libm(BuiltinCall& call) {
  static const ir::Helper kHelper{"libm", reinterpret_cast<const void*>(Function), Rep::Float,
                                  ir::kValue};
  Instr* x = call.b.site().trouble ? nullptr : call.real(0);
  return x && call.give(guard_finite(call.b, call.b.call(kHelper, {x})));
}

template <double (*Function)(double, double)>
Instr* call_libm(Builder& b, Instr* x, Instr* y) {
  static const ir::Helper kHelper{"libm", reinterpret_cast<const void*>(Function), Rep::Float,
                                  ir::kValue};
  return guard_finite(b, b.call(kHelper, {x, y}));
}

template <Instr* (*Emit)(Builder&, Instr*, Instr*)>
bool lower_two_reals(BuiltinCall& call) {
  Instr* x = call.b.site().trouble ? nullptr : call.real(0);
  Instr* y = x ? call.real(1) : nullptr;
  return y && call.give(Emit(call.b, x, y));
}

bool lower_hypot(BuiltinCall& call) {
  Builder& b = call.b;
  std::array<Instr*, 3> parts{b.real(0), b.real(0), b.real(0)};
  for (size_t i = 0; i < call.args.size(); i++) {
    if (b.site().trouble || !(parts[i] = call.real(i))) return false;
  }
  return call.give(norm_of(b, parts[0], parts[1], parts[2]));
}

template <bool ToDegrees>
bool lower_angle(BuiltinCall& call) {
  constexpr double kFactor = ToDegrees ? 180 / std::numbers::pi : std::numbers::pi / 180;
  Instr* x = call.real(0);
  return x && call.give(call.b.arithmetic(Op::FMul, x, call.b.real(kFactor)));
}

bool lower_sqrt(BuiltinCall& call) {
  Builder& b = call.b;
  Instr* x = b.site().trouble ? nullptr : call.real(0);
  if (x) b.guard(Cond::Ge, x, b.real(0));
  return x && call.give(b.emit(Op::FSqrt, Rep::Float, {x}));
}

bool lower_fabs(BuiltinCall& call) {
  Instr* x = call.real(0);
  return x && call.give(call.b.emit(Op::FAbs, Rep::Float, {x}));
}

Instr* truncate(Builder& b, Instr* x) {
  return b.exiting(b.graph.make(Op::Truncate, Rep::Int, {x}), Reason::Case);
}

// `Direction` is -1 for floor, 1 for ceil and 0 towards zero. An int is its own result.
template <int Direction>
bool lower_to_int(BuiltinCall& call) {
  Builder& b = call.b;
  if (call.type(0) == &PyLong_Type) return call.give(call.args[0]);
  if (call.type(0) == &PyBool_Type && !Direction) return call.give(call.integer(0));
  if (call.type(0) != &PyFloat_Type || b.site().trouble) return false;
  Instr* x = call.real(0);
  Instr* whole = truncate(b, x);
  if (!Direction) return call.give(whole);
  Instr* off =
      b.compare(Direction < 0 ? Cond::Lt : Cond::Gt, x, b.emit(Op::ToFloat, Rep::Float, {whole}));
  return call.give(b.arithmetic(Direction < 0 ? Op::Sub : Op::Add, whole, off));
}

bool lower_round(BuiltinCall& call) {
  Builder& b = call.b;
  if (split_by_class(b, static_cast<int>(call.args.size()) - 1, 1, b.frame->index)) return true;
  if (call.type(0) == &PyLong_Type && call.args.size() == 1) return call.give(call.args[0]);
  if (call.type(0) != &PyFloat_Type || b.site().trouble) return false;
  if (call.args.size() == 1) return call.give(truncate(b, b.call(kRound, {call.real(0)})));
  Instr* digits = call.integer(1);
  return digits && call.give(guard_finite(b, b.call(kRoundTo, {call.real(0), digits})));
}

bool lower_int(BuiltinCall& call) {
  Builder& b = call.b;
  if (call.type(0)) call.args[0] = as_number(b, call.args[0]);
  if (call.type(0) != &PyUnicode_Type || b.site().trouble) return lower_to_int<0>(call);
  Instr* value = b.call(kParseInt, {call.args[0]->object});
  b.guard(Cond::Ne, value, b.integer(INT64_MIN));
  return call.give(value);
}

bool lower_index(BuiltinCall& call) {
  return call.type(0) == &PyLong_Type && call.give(call.args[0]);
}

bool lower_pow(BuiltinCall& call) {
  Builder& b = call.b;
  Instr* raw[] = {call.integer(0), call.integer(1), call.integer(2)};
  if (std::ranges::count(raw, nullptr) || b.site().trouble) return false;
  for (int i = 0; i < 3; i++) b.guard_within(raw[i], i == 2, INT64_MAX);
  return call.give(b.narrow(b.call(kPowerModulo, raw), {0, raw[2]->range.high}));
}

// Of one digit, since a larger argument may be its own result.
bool lower_gcd(BuiltinCall& call) {
  constexpr int64_t kLargest = (int64_t{1} << cpython::kDigitBits) - 1;
  Builder& b = call.b;
  Instr* raw[] = {call.integer(0), call.integer(1)};
  if (std::ranges::count(raw, nullptr) || b.site().trouble) return false;
  for (Instr*& one : raw) b.guard_within(one, -kLargest, kLargest);
  return call.give(b.narrow(b.call(kCommonDivisor, raw), {0, kLargest}));
}

bool lower_isqrt(BuiltinCall& call) {
  Builder& b = call.b;
  Instr* x = b.site().trouble ? nullptr : call.integer(0);
  // Up to here the float's root is never rounded up to a whole number.
  if (x) b.guard_within(x, 0, int64_t{1} << 52);
  return x && call.give(truncate(
                  b, b.emit(Op::FSqrt, Rep::Float, {b.emit(Op::ToFloat, Rep::Float, {x})})));
}

bool on_twister(const BuiltinCall& call) {
  return call.type(0) && cpython::is_twister(call.type(0));
}

bool lower_random(BuiltinCall& call) {
  return on_twister(call) && call.give(call.b.call(kRandomFraction, {call.args[0]->object}));
}

bool lower_random_bits(BuiltinCall& call) {
  Builder& b = call.b;
  Instr* count = on_twister(call) && !b.site().trouble ? call.integer(1) : nullptr;
  if (!count || count->range.low > 32) return false;
  b.guard_within(count, 1, 32);
  Instr* word = b.narrow(b.call(kRandomWord, {call.args[0]->object}), {0, UINT32_MAX});
  return call.give(b.arithmetic(Op::Shr, word, b.arithmetic(Op::Sub, b.integer(32), count)));
}

bool lower_float(BuiltinCall& call) {
  if (call.type(0) == &PyUnicode_Type && !call.b.site().trouble) {
    return call.give(guard_finite(call.b, call.b.call(kParseFloat, {call.args[0]->object})));
  }
  return call.type(0) == &PyFloat_Type ? call.give(call.args[0]) : call.give(call.real(0));
}

bool lower_abs(BuiltinCall& call) {
  Builder& b = call.b;
  if (call.type(0) == &PyFloat_Type) return lower_fabs(call);
  if (call.give(magnitude_of_scalar(b, call.args[0]))) return true;
  if (invoke_special(b, KTJIT_NAME("__abs__"), {call.args[0]}, ir::Continuation::Push)) return true;
  Instr* x = call.type(0) == &PyLong_Type ? call.integer(0) : nullptr;
  if (!x) return false;
  Value* value = call.args[0];
  // An int that is not negative is its own result, which only shows if it can be reached later.
  if (value->object || b.is_reachable(value, b.path.slots.size() - 1)) {
    b.either(
        b.compare(Cond::Ge, x, b.integer(0)), [&] { call.give(b.top()); },
        [&] { call.give(b.arithmetic(Op::SubChecked, b.integer(0), x)); });
    return true;
  }
  return call.give(magnitude_of(b, x));
}

// Each further argument doubles the paths.
constexpr int kMostCompared = 3;

// The result is one of the arguments, the first of them among equals.
template <Cond Better>
bool lower_extreme(BuiltinCall& call) {
  Builder& b = call.b;
  int count = static_cast<int>(call.args.size());
  if (count == 1) return lower_extreme_item(call, Better == Cond::Lt);
  for (int i = 0; i < count; i++) {
    if (count <= kMostCompared && split_by_class(b, count - 1 - i, call.operand(i), b.frame->index))
      return true;
    if (count > kMostCompared || !call.real(i))
      return lower_extreme_argument(call, Better == Cond::Lt);
  }
  // If the result is stored over an argument, they share a box on no path once that is done.
  int first = b.frame->index;
  bool stored = first < b.horizon && (&b.at() + 1)->opcode == Opcode::StoreFast;
  std::function<void(int, int)> choose = [&](int best, int next) {
    auto argument = [&](int index) { return b.top(count - 1 - index); };
    b.frame->index = first;
    if (next == count) {
      b.finish({argument(best)});
      if (stored) b.lower_through(++b.frame->index);
      return;
    }
    Value* challenger = as_number(b, argument(next));
    b.either(
        compare_numbers(b, Better, challenger, as_number(b, argument(best))),
        [&] { choose(next, next + 1); }, [&] { choose(best, next + 1); });
  };
  choose(0, 1);
  b.frame->index = first + stored;
  return true;
}

bool lower_divmod(BuiltinCall& call) {
  Builder& b = call.b;
  if (!call.integer(0) || !call.integer(1) || b.site().trouble || b.site().has(jit::kHugeInt)) {
    return false;
  }
  Value* parts[] = {operate_on_numbers(b, Operator::FloorDivide, call.args[0], call.args[1]),
                    operate_on_numbers(b, Operator::Remainder, call.args[0], call.args[1])};
  return call.give(tuple_of(b, parts));
}

template <Op Count>
bool lower_bit_count(BuiltinCall& call) {
  Builder& b = call.b;
  Instr* bits = call.type(0) == &PyLong_Type ? unsigned_word(b, call.args[0]) : nullptr;
  return bits && call.give(b.narrow(b.emit(Count, Rep::Int, {bits}), {0, 64}));
}

bool lower_ord(BuiltinCall& call) {
  Builder& b = call.b;
  if (call.type(0) != &PyUnicode_Type || b.site().trouble) return false;
  if (Instr* code = character_code(b, call.args[0])) return call.give(code);
  Instr* code = b.call(kOrdinal, {call.args[0]->object});
  b.guard_within(code, 0, INT64_MAX);
  return call.give(b.narrow(code, {0, 0x10FFFF}));
}

bool lower_chr(BuiltinCall& call) {
  Instr* code = call.b.site().trouble ? nullptr : call.integer(0);
  if (code) call.b.guard_within(code, 0, 255);
  return code && call.give(character(call.b, code));
}

bool lower_str(BuiltinCall& call) {
  if (call.type(0) == &PyUnicode_Type) return call.give(call.args[0]);
  return call.type(0) == &PyLong_Type && call.integer(0) &&
         call.give(text_of_int(call.b, call.args[0]));
}

bool lower_isnan(BuiltinCall& call) {
  Instr* x = call.real(0);
  return x && call.give(call.b.boolean(call.b.compare(Cond::Ne, x, x)));
}

template <Cond Test>
bool lower_magnitude_test(BuiltinCall& call) {
  Builder& b = call.b;
  Instr* x = call.real(0);
  return x &&
         call.give(b.boolean(b.compare(Test, b.emit(Op::FAbs, Rep::Float, {x}), b.real(DBL_MAX))));
}

}  // namespace

std::span<const Builtin> numeric_builtins() {
  PyTypeObject* real = &PyFloat_Type;
  static const Builtin rows[] = {
      {"", "int", 1, 1, lower_int},
      {"_operator", "index", 1, 1, lower_index},
      {"builtins", "pow", 3, 3, lower_pow},
      {"math", "gcd", 2, 2, lower_gcd},
      {"math", "isqrt", 1, 1, lower_isqrt},
      {"", "float", 1, 1, lower_float},
      {"", "str", 1, 1, lower_str},
      {"builtins", "abs", 1, 1, lower_abs},
      {"builtins", "min", 1, 16, lower_extreme<Cond::Lt>},
      {"builtins", "max", 1, 16, lower_extreme<Cond::Gt>},
      {"builtins", "round", 1, 2, lower_round},
      {"builtins", "divmod", 2, 2, lower_divmod},
      {"builtins", "ord", 1, 1, lower_ord},
      {"builtins", "chr", 1, 1, lower_chr, "i", &PyUnicode_Type},
      {"int", "bit_count", 1, 1, lower_bit_count<Op::BitCount>, "i", &PyLong_Type},
      {"int", "bit_length", 1, 1, lower_bit_count<Op::BitLength>, "i", &PyLong_Type},
      {"math", "sqrt", 1, 1, lower_sqrt},
      {"math", "fabs", 1, 1, lower_fabs},
      {"math", "floor", 1, 1, lower_to_int<-1>},
      {"math", "ceil", 1, 1, lower_to_int<1>},
      {"math", "trunc", 1, 1, lower_to_int<0>},
      {"math", "isnan", 1, 1, lower_isnan},
      {"math", "isinf", 1, 1, lower_magnitude_test<Cond::Gt>},
      {"math", "isfinite", 1, 1, lower_magnitude_test<Cond::Le>},
      {"math", "sin", 1, 1, lower_libm<std::sin>},
      {"math", "cos", 1, 1, lower_libm<std::cos>},
      {"math", "tan", 1, 1, lower_libm<std::tan>},
      {"math", "asin", 1, 1, lower_libm<std::asin>},
      {"math", "acos", 1, 1, lower_libm<std::acos>},
      {"math", "atan", 1, 1, lower_libm<std::atan>},
      {"math", "sinh", 1, 1, lower_libm<std::sinh>},
      {"math", "cosh", 1, 1, lower_libm<std::cosh>},
      {"math", "tanh", 1, 1, lower_libm<std::tanh>},
      {"math", "exp", 1, 1, lower_libm<std::exp>},
      {"math", "log", 1, 1, lower_libm<std::log>},
      {"math", "log2", 1, 1, lower_libm<std::log2>},
      {"math", "log10", 1, 1, lower_libm<std::log10>},
      {"math", "atan2", 2, 2, lower_two_reals<call_libm<std::atan2>>, "rr", real},
      {"math", "hypot", 1, 3, lower_hypot, "rrr", real},
      {"math", "pow", 2, 2, lower_two_reals<power_of_float>, "rr", real},
      {"math", "fmod", 2, 2, lower_two_reals<call_libm<std::fmod>>, "rr", real},
      {"math", "copysign", 2, 2, lower_two_reals<call_libm<std::copysign>>, "rr", real},
      {"math", "radians", 1, 1, lower_angle<false>},
      {"math", "degrees", 1, 1, lower_angle<true>},
      {"math", "erf", 1, 1, nullptr, "r", real},
      {"_ctypes", "byref", 1, 2, nullptr, ".i"},
      {"_random.Random", "random", 1, 1, lower_random, ".", real, heap::kIterators},
      {"_random.Random", "getrandbits", 2, 2, lower_random_bits, ".i", &PyLong_Type,
       heap::kIterators},
  };
  return rows;
}

}  // namespace ktjit::frontend
