// Arithmetic and conditions on raw numbers, in baseline x86-64.
#include "jit/x64/emitter.h"

namespace ktjit::x64 {

using asmjit::Operand;
using ir::Cond;

Emitter::Test Emitter::compare(Instr* instr) {
  Instr* left = instr->inputs[0];
  Instr* right = instr->inputs[1];
  Cond cond = instr->cond;
  if (left->rep == Rep::Float) {
    // "Above" is false for a NaN, and "below" is not.
    if (cond == Cond::Lt || cond == Cond::Le) std::swap(left, right);
    Xmm first = registers_.use_float(left);
    a.emit(Inst::kIdUcomisd, first, registers_.use_anywhere(right));
    if (cond == Cond::Eq || cond == Cond::Ne) {
      return {cond == Cond::Eq ? CondCode::kE : CondCode::kNE, true};
    }
    return {cond == Cond::Lt || cond == Cond::Gt ? CondCode::kA : CondCode::kAE};
  }
  constexpr CondCode kCodes[] = {CondCode::kE, CondCode::kNE, CondCode::kL, CondCode::kLE,
                                 CondCode::kG, CondCode::kGE, CondCode::kB};
  CondCode code = kCodes[static_cast<int>(cond)];
  if (is_immediate(left)) {
    std::swap(left, right);
    constexpr CondCode kSwapped[] = {CondCode::kE, CondCode::kNE, CondCode::kG, CondCode::kGE,
                                     CondCode::kL, CondCode::kLE, CondCode::kA};
    code = kSwapped[static_cast<int>(cond)];
  }
  Gp first = registers_.use(left);
  if (right->is_const(0)) {
    a.test(first, first);
  } else if (is_immediate(right) && !fits_32_bits(right)) {
    a.load_constant(rax, right->imm);
    a.cmp(first, rax);
  } else {
    a.emit(Inst::kIdCmp, first, registers_.use_anywhere(right));
  }
  return {code};
}

void Emitter::jump_if(Test test, bool outcome, Label target) {
  CondCode code = outcome ? test.code : negateCond(test.code);
  if (!test.unordered_matters) {
    a.j(code, target);
  } else if (code == CondCode::kNE) {
    a.jne(target);
    a.jp(target);
  } else {
    Label unordered = a.newLabel();
    a.short_().jp(unordered);
    a.je(target);
    a.bind(unordered);
  }
}

void Emitter::materialize_condition(Instr* instr) {
  Test test = compare(instr);
  a.set(test.code, al);
  if (test.unordered_matters) {
    bool equal = test.code == CondCode::kE;
    a.set(equal ? CondCode::kNP : CondCode::kP, r11b);
    a.emit(equal ? Inst::kIdAnd : Inst::kIdOr, al, r11b);
  }
  if (instr->has(ir::kNegated)) a.xor_(al, 1);
  a.movzx(registers_.define(instr).r32(), al);
}

void Emitter::select(Instr* instr) {
  Gp condition = registers_.use(instr->inputs[0]);
  Gp if_true = registers_.use(instr->inputs[1]);
  Operand if_false = registers_.use_anywhere(instr->inputs[2]);
  Gp result = registers_.define(instr);
  a.emit(Inst::kIdMov, result, if_false);
  a.test(condition, condition);
  a.cmovnz(result, if_true);
}

void Emitter::pick(Instr* instr) {
  if (instr->rep == Rep::Object) {
    select(instr);
    return increment(registers_.use(instr));
  }
  Gp condition = registers_.use(instr->inputs[0]);
  Xmm if_true = registers_.use_float(instr->inputs[1]);
  Xmm if_false = registers_.use_float(instr->inputs[2]);
  Xmm result = registers_.define_float(instr);
  Label done = a.newLabel();
  a.movaps(result, if_true);
  a.test(condition, condition);
  a.short_().jnz(done);
  a.movaps(result, if_false);
  a.bind(done);
}

void Emitter::integer_operation(Instr* instr, Inst::Id opcode) {
  bool checked = instr->is(ir::kExits);
  Gp left = registers_.use(instr->inputs[0]);
  Instr* operand = instr->inputs[1];
  if (instr->op == Op::And && operand->is_const(UINT32_MAX)) {
    a.mov(registers_.define(instr, instr->inputs[0]).r32(), left.r32());
    return;
  }
  Operand right = registers_.use_anywhere(operand);
  Gp result = registers_.define(instr, checked ? nullptr : instr->inputs[0]);
  if (instr->op == Op::Add && result != left && !right.isMem()) {
    a.lea(result, right.isImm() ? ptr(left, int(operand->imm)) : ptr(left, right.as<Gp>()));
  } else if (opcode == Inst::kIdImul && right.isImm()) {
    a.imul(result, left, operand->imm);
  } else {
    if (result != left) a.mov(result, left);
    a.emit(opcode, result, right);
  }
  if (checked) a.jo(exit_label(instr));
}

void Emitter::shift(Instr* instr, Inst::Id opcode) {
  bool checked = instr->is(ir::kExits);
  Gp value = registers_.use(instr->inputs[0]);
  Instr* count = instr->inputs[1];
  Gp count_register = count->is_const() ? Gp() : registers_.use(count);
  Gp result = registers_.define(instr, checked || !count->is_const() ? nullptr : instr->inputs[0]);
  auto shift_by_count = [&](Inst::Id how, const Gp& target, const Gp& source) {
    if (count->is_const()) {
      if (target != source) a.mov(target, source);
      a.emit(how, target, count->imm & 63);
      return;
    }
    a.mov(rax, source);
    a.mov(r11, rcx);
    a.mov(ecx, count_register.r32());
    a.emit(how, rax, cl);
    a.mov(rcx, r11);
    if (target != rax) a.mov(target, rax);
  };
  shift_by_count(opcode, result, value);
  if (!checked) return;
  shift_by_count(Inst::kIdSar, rax, result);
  a.cmp(rax, value);
  a.jne(exit_label(instr));
}

// Rounds towards minus infinity. With a positive divisor that is ~(~x / d) for a negative x, which
// needs only an unsigned division, and by a constant only a multiplication.
void Emitter::divide(Instr* instr) {
  Instr* dividend = instr->inputs[0];
  Instr* divisor = instr->inputs[1];
  Gp x = registers_.use(dividend);
  Gp d = registers_.use(divisor);
  Gp result = registers_.define(instr);
  bool positive = divisor->range.low > 0;
  bool signs = dividend->range.low < 0;
  auto flip_by_sign = [&](const Gp& value) {
    a.mov(r11, x);
    a.sar(r11, 63);
    a.xor_(value, r11);
  };
  a.mov(rax, x);
  if (positive && signs) flip_by_sign(rax);
  // rdx may hold anything, so it is put back, and the quotient leaves through rax.
  a.movq(xmm15, rdx);
  a.mov(r11, d);
  if (positive && divisor->is_const() && divisor->imm > 1) {
    int bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(divisor->imm) - 1));
    auto factor =
        static_cast<uint64_t>((static_cast<__uint128_t>(1) << (63 + bits)) / divisor->imm);
    a.load_constant(r11, static_cast<int64_t>(factor + 1));
    a.mul(rdx, rax, r11);
    a.shr(rdx, bits - 1);
    a.mov(rax, rdx);
  } else if (positive) {
    a.xor_(edx, edx);
    a.div(rdx, rax, r11);
  } else {
    Label exact = a.newLabel();
    a.cqo(rdx, rax);
    a.idiv(rdx, rax, r11);
    a.test(rdx, rdx);
    a.short_().jz(exact);
    a.xor_(rdx, r11);
    a.sar(rdx, 63);
    a.add(rax, rdx);
    a.bind(exact);
  }
  a.movq(rdx, xmm15);
  if (positive && signs) flip_by_sign(rax);
  if (instr->op == Op::FloorDiv) {
    a.mov(result, rax);
  } else {
    a.imul(rax, d);
    a.mov(result, x);
    a.sub(result, rax);
  }
}

void Emitter::count_bits(Instr* instr) {
  Gp value = registers_.use(instr->inputs[0]);
  Gp result = registers_.define(instr);
  if (instr->op == Op::BitLength) {
    a.mov(result, -1);
    a.bsr(rax, value);
    a.cmovnz(result, rax);
    a.inc(result);
  } else if (__builtin_cpu_supports("popcnt")) {
    a.popcnt(result, value);
  } else {
    Label next = a.newLabel();
    a.mov(rax, value);
    a.xor_(result.r32(), result.r32());
    a.bind(next);
    a.shr(rax, 1);
    a.adc(result, 0);
    a.test(rax, rax);
    a.jnz(next);
  }
}

void Emitter::float_operation(Instr* instr, Inst::Id opcode) {
  Xmm left = registers_.use_float(instr->inputs[0]);
  Operand right = registers_.use_anywhere(instr->inputs[1]);
  Xmm result = registers_.define_float(instr, instr->inputs[0]);
  if (result != left) a.movaps(result, left);
  a.emit(opcode, result, right);
}

void Emitter::float_unary(Instr* instr) {
  Xmm operand = registers_.use_float(instr->inputs[0]);
  Xmm result = registers_.define_float(instr, instr->inputs[0]);
  if (result != operand) a.movaps(result, operand);
  if (instr->op == Op::FSqrt) {
    a.sqrtsd(result, result);
    return;
  }
  bool negate = instr->op == Op::FNeg;
  a.movsd(xmm15, registers_.float_constant(negate ? INT64_MIN : INT64_MAX));
  a.emit(negate ? Inst::kIdXorps : Inst::kIdAndps, result, xmm15);
}

void Emitter::convert(Instr* instr) {
  if (instr->op == Op::ToFloat) {
    Gp value = registers_.use(instr->inputs[0]);
    Xmm result = registers_.define_float(instr);
    a.xorps(result, result);
    a.cvtsi2sd(result, value);
    return;
  }
  Xmm value = registers_.use_float(instr->inputs[0]);
  Gp result = registers_.define(instr);
  a.cvttsd2si(result, value);
  // A NaN and what is out of range give the least int, from which taking one overflows.
  a.cmp(result, 1);
  a.jo(exit_label(instr));
}

}  // namespace ktjit::x64
