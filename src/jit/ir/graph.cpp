#include "jit/ir/graph.h"

namespace ktjit::ir {

char operand_letter(Op op, size_t index) {
  char last = 0;
  for (char letter : info(op).operands) {
    if (letter == '?') continue;
    if (letter == '*') return last;
    if (index-- == 0) return letter;
    last = letter;
  }
  return 0;
}

bool Instr::takes(size_t index) const {
  switch (op) {
    case Op::Call: return helper->takes >> std::min<size_t>(index, 31) & 1;
    case Op::CallQuiet:
    case Op::CallLoud: return index > 0;
    case Op::Store:
    case Op::Return: return index == 0;
    default: return operand_letter(op, index) == 'O';
  }
}

Instr* Graph::make(Op op, Rep rep, std::span<Instr* const> inputs) {
  auto* instr = arena.make<Instr>();
  instr->op = op;
  instr->rep = rep;
  instr->traits = info(op).traits;
  instr->id = next_id_++;
  instr->inputs = arena.copy<Instr*>(inputs);
  return instr;
}

Instr* Graph::constant(Rep rep, int64_t bits) {
  Instr*& instr = constants_[{rep, bits}];
  if (!instr) {
    instr = make(Op::Const, rep);
    instr->imm = bits;
    if (rep == Rep::Int) instr->range = {bits, bits};
  }
  return instr;
}

Instr* Graph::thread() {
  if (!thread_) thread_ = make(Op::Thread, Rep::Int);
  return thread_;
}

void Graph::place(Block* block) {
  block->index = static_cast<uint32_t>(blocks.size());
  blocks.push_back(block);
}

void Graph::link(Block* from, Block* to) {
  from->targets[from->targets[0] ? 1 : 0] = to;
  to->predecessors.push_back(from);
}

void Graph::apply_replacements() {
  auto update = [](Instr*& use) { use = resolve(use); };
  auto replaced = [](const Instr* instr) { return instr->replacement != nullptr; };
  for (Block* block : blocks) {
    std::erase_if(block->phis, replaced);
    std::erase_if(block->instrs, replaced);
    for (Instr* phi : block->phis) phi->for_each_use(update);
    for (Instr* instr : block->instrs) instr->for_each_use(update);
  }
}

}  // namespace ktjit::ir
