// Hashes and random generators pass 64 bits only to be cut down again: `(h * P) & MASK`,
// `a * b % m`. Such a result is kept as a virtual object, the operation and its operands, and a
// mask then takes its low bits from wrapping arithmetic. A masked value that needs all 64 bits is a
// virtual object too, whose field holds those bits.
#include "cpython/memory/memory.h"
#include "jit/frontend/lowering.h"

namespace ktjit::frontend {
namespace {

using cpython::Operator;
using Kind = Shape::Kind;

// An expression that grows in a loop is a real big int.
constexpr int kMaxOperations = 8;

// Bit i of `unsigneds` says that term i has no sign.
int64_t multiply_modulo(int64_t a, int64_t b, int64_t addend, int64_t modulus, int64_t unsigneds) {
  auto positive = [&](int64_t bits, int which) {
    return static_cast<uint64_t>(bits >= 0 || unsigneds >> which & 1 ? bits
                                                                     : bits % modulus + modulus);
  };
  __uint128_t sum = __uint128_t{positive(a, 0)} * positive(b, 1) + positive(addend, 2);
  auto low = static_cast<uint64_t>(sum);
  auto high = static_cast<uint64_t>(sum >> 64);
  // One instruction divides 128 bits, if the quotient fits in 64.
  if (high >= static_cast<uint64_t>(modulus)) high %= modulus;
  asm("divq %2" : "+a"(low), "+d"(high) : "r"(modulus) : "cc");
  return static_cast<int64_t>(high);
}

uint64_t unsigned_modulo(uint64_t a, uint64_t modulus) { return a % modulus; }

const ir::Helper kMultiplyModulo =
    helper<multiply_modulo>({.name = "multiply_modulo", .traits = ir::kValue});
const ir::Helper kUnsignedModulo =
    helper<unsigned_modulo>({.name = "unsigned_modulo", .traits = ir::kValue});
const ir::Helper kLowBits = helper<cpython::low_bits>({.name = "low_bits", .traits = ir::kValue});
const ir::Helper kIsUnsigned =
    helper<cpython::is_unsigned_word>({.name = "is_unsigned_word", .traits = ir::kValue});

Operator operator_of(const Value* value) { return static_cast<Operator>(value->shape->offsets[0]); }
bool is_operation(const Value* value, Operator op) {
  return value->is(Kind::Arithmetic) && operator_of(value) == op;
}

int operations_in(const Value* value) {
  if (!value->is(Kind::Arithmetic)) return 0;
  return 1 + operations_in(value->fields[0]) + operations_in(value->fields[1]);
}

// Whether the fields still say what `low_bits` needs. A merge may have lost that.
bool is_whole(const Value* value) {
  if (!value->shape) return is_integral(value->type);
  if (value->is(Kind::Unsigned)) return value->fields[0]->is_number();
  const Value* count = value->fields[1];
  return is_whole(value->fields[0]) && is_whole(count) &&
         (operator_of(value) != Operator::LeftShift ||
          (count->is_number() && count->raw->range.within(0, 63)));
}

Op wrapping(Operator op) {
  switch (op) {
    case Operator::Add: return Op::Add;
    case Operator::Subtract: return Op::Sub;
    case Operator::Multiply: return Op::Mul;
    case Operator::And: return Op::And;
    case Operator::Or: return Op::Or;
    case Operator::Xor: return Op::Xor;
    case Operator::LeftShift: return Op::Shl;
    default: return Op::Const;
  }
}

Instr* low_bits(Builder& b, Value* value) {
  if (value->is(Kind::Unsigned)) return value->fields[0]->raw;
  if (value->shape) {
    Instr* left = low_bits(b, value->fields[0]);
    return b.arithmetic(wrapping(operator_of(value)), left, low_bits(b, value->fields[1]));
  }
  if (value->raw || value->type == &PyBool_Type) return b.raw_int(value);
  if (value->constant) return b.integer(cpython::low_bits(value->constant));
  return b.call(kLowBits, {value->object});
}

// Whether the value is known to lie in 0 .. 2**64 - 1.
bool is_unsigned(const Value* value) {
  if (value->is_number()) return value->raw->range.low >= 0;
  if (value->constant) return cpython::is_unsigned_word(value->constant);
  return value->is(Kind::Unsigned);
}

// Makes sure of that with a guard, where the profile gives no reason for doubt.
bool guard_unsigned(Builder& b, Value* value) {
  if (is_unsigned(value)) return true;
  bool other_is_beyond = b.at().opcode == Opcode::Binary &&
                         (b.top()->is(Kind::Arithmetic) || b.top(1)->is(Kind::Arithmetic));
  if (value->shape || value->constant || b.site().trouble ||
      (b.site().has(jit::kBeyondWord) && !other_is_beyond)) {
    return false;
  }
  if (value->raw || value->type == &PyBool_Type) {
    b.guard(Cond::Ge, b.raw_int(value), b.integer(0));
  } else {
    b.guard_that(b.call(kIsUnsigned, {value->object}));
  }
  return true;
}

bool is_word(const Value* value) { return value->is_number() || value->is(Kind::Unsigned); }

Value* remainder(Builder& b, Value* left, Value* right) {
  if (right->constant && !right->raw && cpython::is_two_to_the_64(right->constant)) {
    return from_unsigned(b, low_bits(b, left));
  }
  if (right->shape || (right->constant && !right->raw) || b.site().trouble) return nullptr;
  Value* sum = is_operation(left, Operator::Add) ? left : nullptr;
  Value* product = sum ? sum->fields[0] : left;
  bool power_of_two = right->constant && right->raw->imm > 0 &&
                      std::has_single_bit(static_cast<uint64_t>(right->raw->imm));
  if (power_of_two) {
    return b.number(b.arithmetic(Op::And, low_bits(b, left), b.integer(right->raw->imm - 1)));
  }
  bool multiplies = is_operation(product, Operator::Multiply) &&
                    std::ranges::all_of(product->fields, is_word) &&
                    (!sum || is_word(sum->fields[1]));
  if (!multiplies && !guard_unsigned(b, left)) return nullptr;
  Instr* modulus = b.raw_int(right);
  b.guard_within(modulus, 1, INT64_MAX);
  Instr* rest = nullptr;
  if (multiplies) {
    Value* addend = sum ? sum->fields[1] : b.number(b.integer(0));
    Value* terms[] = {product->fields[0], product->fields[1], addend};
    int64_t unsigneds = 0;
    for (int i = 0; i < 3; i++) unsigneds |= int64_t{terms[i]->shape != nullptr} << i;
    rest = b.call(kMultiplyModulo, {low_bits(b, terms[0]), low_bits(b, terms[1]),
                                    low_bits(b, terms[2]), modulus, b.integer(unsigneds)});
  } else {
    rest = b.call(kUnsignedModulo, {low_bits(b, left), modulus});
  }
  return b.number(b.narrow(rest, {0, modulus->range.high - 1}));
}

Value* shift_right(Builder& b, Value* left, Value* right) {
  if (right->shape || (right->constant && !right->raw) || !guard_unsigned(b, left)) return nullptr;
  Instr* count = b.raw_int(right);
  b.guard_within(count, 0, 63);
  return from_unsigned(b, b.arithmetic(Op::Shr, low_bits(b, left), count));
}

// Putting off an operation only pays if a mask or a modulus follows.
bool is_cut_down_soon(const Builder& b) {
  constexpr int kHorizon = 16;
  auto rest = std::span(b.frame->unit.bytecode.instructions).subspan(b.frame->index + 1);
  for (const Instruction& at : rest.first(std::min<size_t>(rest.size(), kHorizon))) {
    auto op = static_cast<Operator>(at.arg % cpython::kOperatorCount);
    if (at.opcode == Opcode::Binary && (op == Operator::And || op == Operator::Remainder))
      return true;
    if (at.target >= 0) break;
  }
  return false;
}

Value* combine_words(Builder& b, Operator op, Value* left, Value* right) {
  bool exact = op == Operator::And ? is_unsigned(left) || is_unsigned(right) ||
                                         guard_unsigned(b, right) || guard_unsigned(b, left)
                                   : !left->is(Kind::Arithmetic) && !right->is(Kind::Arithmetic) &&
                                         guard_unsigned(b, left) && guard_unsigned(b, right);
  if (!exact) return nullptr;
  Instr* bits = low_bits(b, left);
  return from_unsigned(b, b.arithmetic(wrapping(op), bits, low_bits(b, right)));
}

}  // namespace

bool is_wide(const Value* value) {
  return value->is(Kind::Unsigned) || value->is(Kind::Arithmetic);
}

Value* from_unsigned(Builder& b, Instr* bits) {
  Value* number = b.number(bits);
  if (bits->range.low >= 0) return number;
  return b.virtual_object({Kind::Unsigned, &PyLong_Type}, {&number, 1});
}

Instr* unsigned_word(Builder& b, Value* value) {
  return is_whole(value) && guard_unsigned(b, value) ? low_bits(b, value) : nullptr;
}

Instr* compare_wide(Builder& b, Cond cond, Value* left, Value* right) {
  Instr* x = unsigned_word(b, left);
  Instr* y = x ? unsigned_word(b, right) : nullptr;
  if (!y) return nullptr;
  if (cond == Cond::Eq || cond == Cond::Ne) return b.compare(cond, x, y);
  if (cond == Cond::Gt || cond == Cond::Le) std::swap(x, y);
  Instr* below = b.compare(Cond::Below, x, y);
  return cond == Cond::Lt || cond == Cond::Gt ? below : b.negate(below);
}

Value* operate_on_wide(Builder& b, Operator op, Value* left, Value* right) {
  if (!is_whole(left) || !is_whole(right)) return nullptr;
  // The remainder of an int that has an object may be that very object.
  if (op == Operator::Remainder) {
    bool could_be_same =
        left->object && !(right->raw && right->raw->range.high < 1 << cpython::kDigitBits);
    return could_be_same ? nullptr : remainder(b, left, right);
  }
  if (op == Operator::RightShift) return shift_right(b, left, right);
  if (op == Operator::And || op == Operator::Or || op == Operator::Xor) {
    if (left->type == &PyBool_Type && right->type == &PyBool_Type) return nullptr;
    if (Value* word = combine_words(b, op, left, right)) return word;
  }
  if (wrapping(op) == Op::Const || operations_in(left) + operations_in(right) >= kMaxOperations ||
      !is_cut_down_soon(b)) {
    return nullptr;
  }
  // Making the object must be quick and may not check for signals, so every leaf is a word.
  for (Value* leaf : {left, right}) {
    if (leaf->shape || leaf->raw) continue;
    if (!b.site().has(jit::kHugeOperand) && !leaf->constant) {
      b.raw_int(leaf);
    } else if (!guard_unsigned(b, leaf)) {
      return nullptr;
    }
  }
  if (op == Operator::LeftShift) {
    if (!right->raw || b.site().trouble) return nullptr;
    Instr* count = right->raw;
    b.guard_within(count, 0, 63);
    right = b.number(count);
  }
  auto word = [&](Value* leaf) {
    return leaf->shape ? leaf
           : leaf->raw ? b.number(leaf->raw)
                       : from_unsigned(b, low_bits(b, leaf));
  };
  Value* operands[] = {word(left), word(right)};
  return b.virtual_object({Kind::Arithmetic, &PyLong_Type, {static_cast<int16_t>(op)}}, operands);
}

}  // namespace ktjit::frontend
