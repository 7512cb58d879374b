// Calls of helpers and of other versions, and the interpreter's frames.
#include "jit/x64/emitter.h"

namespace ktjit::x64 {
namespace {

int place_of(const Gp& reg) { return static_cast<int>(reg.id()); }

}  // namespace

// Parameters come first in the entry block, those in registers before the others.
void Emitter::parameter(Instr* instr) {
  auto index = static_cast<size_t>(instr->imm);
  if (instr->rep == Rep::Float) {
    registers_.define_at(instr, Allocator::kFirstFloat + static_cast<int>(index));
  } else if (index < std::size(kArgumentRegisters)) {
    registers_.define_at(instr, place_of(kArgumentRegisters[index]));
  } else {
    a.mov(registers_.define(instr), Assembly::variable(&arguments[index]));
  }
}

void Emitter::define_result(Instr* instr) {
  if (instr->rep == Rep::Float) {
    registers_.define_at(instr, Allocator::kFirstFloat);
  } else if (instr->rep != Rep::None) {
    a.mov(registers_.define(instr), rax);
  }
}

void Emitter::output(Instr* instr) {
  Mem word = qword_ptr(rsp, 8 * static_cast<int>(instr->imm));
  instr->rep == Rep::Float ? a.movsd(registers_.define_float(instr), word)
                           : a.mov(registers_.define(instr), word);
}

// `offset` is how many words the helper writes back.
void Emitter::call_helper(Instr* instr) {
  int array_from = instr->helper->array_from;
  auto direct = array_from < 0 ? instr->inputs : instr->inputs.first(array_from);
  auto words = instr->inputs.subspan(direct.size());
  outgoing_words_ = std::max({outgoing_words_, static_cast<int>(words.size()), instr->offset});
  for (int i = 0; Instr* word : words) registers_.store(qword_ptr(rsp, 8 * i++), word);
  std::vector<Allocator::Argument> placed;
  size_t general = 0;
  int floats = 0;
  for (Instr* value : direct) {
    placed.push_back({value, value->rep == Rep::Float ? Allocator::kFirstFloat + floats++
                                                      : place_of(kArgumentRegisters[general++])});
  }
  registers_.prepare_call(instr, placed);
  if (array_from >= 0) {
    a.mov(kArgumentRegisters[general], rsp);
    a.mov(kArgumentRegisters[general + 1].r32(), words.size());
  }
  a.call_function(instr->helper->address);
  define_result(instr);
}

// For a quiet call, `offset` is how many of the caller's frames the recursion count lacks.
void Emitter::call_version(Instr* instr) {
  std::vector<Allocator::Argument> placed;
  size_t general = 0;
  int floats = 0;
  for (Instr* value : instr->inputs) {
    if (value->rep == Rep::Float) {
      placed.push_back({value, Allocator::kFirstFloat + floats++});
    } else if (general < std::size(kArgumentRegisters)) {
      placed.push_back({value, place_of(kArgumentRegisters[general++])});
    } else {
      registers_.store(Assembly::variable(&arguments[general++]), value);
    }
  }
  registers_.prepare_call(instr, placed);
  Label exited = a.newLabel();
  if (instr->op == Op::CallLoud) {
    Label done = a.newLabel();
    a.load_constant(rax, instr->imm);
    a.call(ptr(rax));
    a.jc(exited);
    a.bind(done);
    Assembly::Cold cold(a, exited);
    a.mov(rdi, kThread);
    a.call_function(stubs_.finish_exit);
    a.jmp(done);
  } else {
    Mem remaining = dword_ptr(kThread, layout.thread.recursion);
    if (instr->offset) a.sub(remaining, instr->offset);
    instr->imm ? a.call(asmjit::imm(instr->imm)) : a.call(entry_);
    a.jc(exited);
    if (instr->offset) a.add(remaining, instr->offset);
    Assembly::Cold cold(a, exited);
    a.add(remaining, instr->offset);
    jump_to_exit(record_exit(instr, instr->reason));
  }
  define_result(instr);
}

Mem Emitter::frame_field(int offset) {
  if (!std::exchange(frame_in_scratch_, true)) a.mov(r11, ptr(kThread, layout.thread.frame));
  return qword_ptr(r11, offset);
}

void Emitter::frame_operation(Instr* instr) {
  switch (instr->op) {
    case Op::PushFrame:
      a.mov(rax, registers_.peek(instr->inputs[0]));
      a.load_constant(r11, instr->imm);
      a.call(asmjit::imm(stubs_.push_frame));
      break;
    case Op::PopFrame: a.call(asmjit::imm(stubs_.pop_frame)); break;
    case Op::SetPosition:
      a.load_constant(rax, instr->imm);
      a.mov(frame_field(layout.frame.position), rax);
      break;
    default:
      Mem depth = frame_field(layout.frame.depth);
      if (layout.tagged_slots) {
        a.lea(rax, ptr(r11, layout.frame.slots + 8 * instr->offset));
        a.mov(depth, rax);
      } else {
        depth.setSize(4);
        a.mov(depth, instr->offset);
      }
  }
}

Mem Emitter::local_slot(Instr* instr, size_t generator) {
  int offset = layout.frame.slots + 8 * instr->offset;
  if (instr->inputs.size() <= generator) return frame_field(offset);
  return qword_ptr(registers_.use(instr->inputs[generator]), layout.generator.frame + offset);
}

void Emitter::load_local(Instr* instr) {
  Mem slot = local_slot(instr, 0);
  Gp value = registers_.define(instr);
  a.mov(value, slot);
  a.load_constant(rax, cpython::absent());
  layout.tagged_slots ? a.and_(value, -2) : a.test(value, value);
  a.cmovz(value, rax);
  if (!layout.tagged_slots || !instr->has(ir::kMaybeBorrowed)) return;
  Label borrowed = a.newLabel();
  Label done = a.newLabel();
  slot.setSize(1);
  a.test(slot, 1);
  a.jnz(borrowed);
  a.bind(done);
  Assembly::Cold cold(a, borrowed);
  a.cmp(dword_ptr(value), 0);
  a.js(done);
  // The frame comes to own it, since a local may stay there.
  a.and_(slot, -2);
  a.push(r11);
  increment(value);
  a.pop(r11);
  a.jmp(done);
}

void Emitter::store_local(Instr* instr) {
  Instr* value = instr->inputs[0];
  Mem slot = local_slot(instr, 1);
  int64_t tag = layout.tagged_slots;
  auto absent = reinterpret_cast<int64_t>(cpython::absent());
  if (value->is_const(absent)) {
    a.mov(slot, tag);
    return;
  }
  if (value->is_const()) {
    a.load_constant(rax, value->imm | tag);
    a.mov(slot, rax);
    return;
  }
  Gp object = registers_.use(value);
  if (layout.tagged_slots) {
    a.movzx(eax, byte_ptr(object, layout.immortal_flag));
    a.and_(eax, 1);
    a.or_(rax, object);
  }
  a.mov(slot, layout.tagged_slots ? Gp(rax) : object);
  if (!instr->has(ir::kMaybeAbsent)) return;
  Label present = a.newLabel();
  a.load_constant(rax, absent);
  a.cmp(object, rax);
  a.short_().jne(present);
  a.mov(slot, tag);
  a.bind(present);
}

}  // namespace ktjit::x64
