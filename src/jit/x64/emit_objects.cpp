// Memory, boxes and reference counts.
#include "jit/x64/emitter.h"

namespace ktjit::x64 {

using ir::Width;

Mem Emitter::address(Instr* instr, size_t base) {
  int shift = ir::log2_size(instr->width);
  Gp start = registers_.use(instr->inputs[base]);
  Instr* index = instr->inputs.size() > base + 1 ? instr->inputs[base + 1] : nullptr;
  if (index && !(index->is_const() && index->range.within(-0xFFFFFF, 0xFFFFFF))) {
    return ptr(start, registers_.use(index), shift, instr->offset, 1 << shift);
  }
  return ptr(start, instr->offset + (index ? int(index->imm) * (1 << shift) : 0), 1 << shift);
}

void Emitter::load(Instr* instr) {
  Mem source = address(instr, 0);
  if (instr->rep == Rep::Float) {
    Xmm result = registers_.define_float(instr);
    if (instr->width == Width::F32) {
      a.movss(result, source);
      a.cvtss2sd(result, result);
    } else {
      a.movsd(result, source);
    }
    return;
  }
  Gp result = registers_.define(instr, instr->inputs[0]);
  switch (instr->width) {
    case Width::I8:
    case Width::I16: a.movsx(result, source); break;
    case Width::U8:
    case Width::U16: a.movzx(result.r32(), source); break;
    case Width::I32: a.movsxd(result, source); break;
    case Width::U32: a.mov(result.r32(), source); break;
    default: a.mov(result, source);
  }
}

void Emitter::store(Instr* instr) {
  Instr* value = instr->inputs[0];
  Mem target = address(instr, 1);
  if (instr->width == Width::Word) {
    registers_.store(target, value);
  } else if (instr->width == Width::F32) {
    Xmm number = registers_.use_float(value);
    a.xorps(xmm15, xmm15);
    a.cvtsd2ss(xmm15, number);
    a.movss(target, xmm15);
  } else {
    Gp number = registers_.use(value);
    int size = ir::log2_size(instr->width);
    a.mov(target, size == 0 ? Gp(number.r8()) : size == 1 ? Gp(number.r16()) : Gp(number.r32()));
  }
}

void Emitter::box_cached_int(const Gp& target, const Gp& value, Label not_cached) {
  a.lea(rax, ptr(value, static_cast<int>(-found.small_int_low)));
  a.cmp(rax, found.small_int_high - found.small_int_low);
  a.ja(not_cached);
  a.shl(rax, std::countr_zero(unsigned{cpython::kIntStride}));
  a.load_constant(target, found.smallest_int);
  a.add(target, rax);
}

void Emitter::store_number(Instr* instr) {
  Instr* number = instr->inputs[0];
  Gp old = registers_.use(instr->inputs[1]);
  Mem slot = address(instr, 2);
  Label other = a.newLabel();
  Label done = a.newLabel();
  if (number->rep == Rep::Int) {
    Gp value = registers_.use(number);
    Gp result = registers_.define(instr);
    box_cached_int(result, value, other);
    a.cmp(dword_ptr(old), 0);
    a.jns(other);
    a.mov(slot, result);
    a.bind(done);
    Assembly::Cold cold(a, other);
    a.lea(r11, slot);
    a.mov(rax, value);
    a.call(asmjit::imm(stubs_.replace_int));
    a.mov(result, rax);
    a.jmp(done);
    return;
  }
  Xmm value = registers_.use_float(number);
  Gp result = registers_.define(instr);
  a.cmp(dword_ptr(old), 1);
  a.jne(other);
  a.movsd(ptr(old, layout.float_value), value);
  a.mov(result, old);
  a.bind(done);
  Assembly::Cold cold(a, other);
  if (found.total_references) {
    a.mov(rax, old);
    a.call(asmjit::imm(stubs_.release[1]));
  } else {
    a.cmp(dword_ptr(old), INT32_MIN);
    a.sbb(dword_ptr(old), 0);
  }
  a.movaps(xmm15, value);
  a.call(asmjit::imm(stubs_.box_float));
  a.mov(slot, rax);
  a.mov(result, rax);
  a.jmp(done);
}

void Emitter::reserve(Instr* instr) {
  Gp list = registers_.use(instr->inputs[0]);
  Label full = a.newLabel();
  Label done = a.newLabel();
  a.mov(rax, ptr(list, layout.size));
  a.cmp(rax, ptr(list, layout.list_allocated));
  a.jge(full);
  a.bind(done);
  Assembly::Cold cold(a, full);
  a.mov(rax, list);
  a.call(asmjit::imm(stubs_.grow_list));
  a.test(al, al);
  a.jnz(done);
  jump_to_exit(record_exit(instr, instr->reason));
}

void Emitter::box(Instr* instr) {
  Instr* number = instr->inputs[0];
  bool real = number->rep == Rep::Float;
  Xmm float_value = real ? registers_.use_float(number) : Xmm();
  Gp int_value = real ? Gp() : registers_.use(number);
  Gp lazy = instr->inputs.size() > 1 ? registers_.use(instr->inputs[1]) : Gp();
  Gp result = registers_.define(instr);
  Label done = a.newLabel();
  if (lazy.isValid()) {
    a.mov(result, lazy);
    a.load_constant(rax, cpython::no_box());
    a.cmp(lazy, rax);
    a.jne(done);
  }
  if (real) {
    a.movaps(xmm15, float_value);
    a.call(asmjit::imm(stubs_.box_float));
    a.mov(result, rax);
  } else {
    Label fresh = a.newLabel();
    box_cached_int(result, int_value, fresh);
    Assembly::Cold cold(a, fresh);
    a.mov(rax, int_value);
    a.call(asmjit::imm(stubs_.box_int));
    a.mov(result, rax);
    a.jmp(done);
  }
  a.bind(done);
}

void Emitter::jump_unless_type(const Gp& object, const void* type, Label target) {
  a.load_constant(rax, type);
  a.cmp(ptr(object, layout.type), rax);
  a.jne(target);
}

void Emitter::unbox(Instr* instr) {
  bool real = instr->rep == Rep::Float;
  bool lazy = instr->inputs.size() > 1;
  Gp object = registers_.use(instr->inputs[0]);
  asmjit::Operand raw = lazy ? registers_.use_anywhere(instr->inputs[1]) : asmjit::Operand();
  Reg result = real ? Reg(registers_.define_float(instr)) : Reg(registers_.define(instr));
  Label exit = instr->is(ir::kExits) ? exit_label(instr) : Label();
  Label done = instr->is(ir::kExits) ? a.newLabel() : Label();
  if (lazy) {
    a.emit(!real ? Inst::kIdMov : raw.isMem() ? Inst::kIdMovsd : Inst::kIdMovaps, result, raw);
    a.load_constant(rax, cpython::no_box());
    a.cmp(object, rax);
    a.je(done);
    jump_unless_type(object, real ? &PyFloat_Type : &PyLong_Type, exit);
  }
  if (real) {
    a.movsd(result.as<Xmm>(), ptr(object, layout.float_value));
    if (lazy) a.bind(done);
    return;
  }
  // The tag is the number of digits times eight, plus one less the sign.
  Gp value = result.as<Gp>();
  bool one_digit = instr->imm;
  Label wide = one_digit ? exit : a.newLabel();
  a.mov(rax, ptr(object, layout.int_tag));
  a.cmp(rax, 16);
  a.jae(wide);
  a.and_(eax, 3);
  a.mov(value.r32(), 1);
  a.sub(value, rax);
  a.mov(eax, dword_ptr(object, layout.int_digits));
  a.imul(value, rax);
  a.bind(done);
  if (one_digit) return;
  Assembly::Cold cold(a, wide);
  a.mov(rax, object);
  a.call(asmjit::imm(stubs_.unbox_wide));
  a.jc(exit);
  a.mov(value, rax);
  a.jmp(done);
}

void Emitter::increment(const Gp& object) {
  if (!found.total_references) return a.increment_count(object);
  a.mov(rax, object);
  a.call(asmjit::imm(stubs_.increment));
}

void Emitter::release(Instr* instr) {
  Label last = a.newLabel();
  Label done = a.newLabel();
  Gp object = registers_.peek(instr->inputs[0]);
  if (found.total_references) {
    a.jmp(last);
  } else {
    a.cmp(dword_ptr(object), 1);
    a.je(last);
    a.short_().jl(done);
    a.dec(dword_ptr(object));
  }
  a.bind(done);
  Assembly::Cold cold(a, last);
  if (object != rax) a.mov(rax, object);
  a.call(
      asmjit::imm(instr->op == Op::Drop ? stubs_.drop : stubs_.release[registers_.holds_floats()]));
  if (instr->op != Op::Release) {
    a.jmp(done);
    return;
  }
  a.test(al, al);
  a.jz(done);
  jump_to_exit(record_exit(instr, instr->reason));
}

}  // namespace ktjit::x64
