// The walk over blocks, and the edges between them.
#include "jit/x64/emitter.h"

namespace ktjit::x64 {
namespace {

// Small threads' stacks must hold many native frames.
constexpr int kMaxFrameBytes = 16 * 1024;

// A branch's arm that only jumps on needs no code: the branch goes straight to the edge.
bool is_bare_edge(const Block* block) {
  return block->instrs.size() == 1 && block->instrs[0]->op == Op::Jump &&
         block->predecessors.size() == 1 && block->predecessors[0]->targets[1] &&
         block->targets[0]->index > block->index;
}

}  // namespace

Emitter::Emitter(ir::Graph& graph, const Target& target, jit::ExitTable& exits)
    : graph_(graph),
      target_(target),
      stubs_(target.stubs),
      exits_(exits),
      registers_(graph, a, target.spill_everything),
      blocks_(graph.blocks.size()) {}

std::optional<MachineCode> Emitter::run() {
  for (BlockInfo& block : blocks_) block.label = a.newLabel();
  a.bind(entry_);
  a.push(rbp);
  a.mov(rbp, rsp);
  size_t reservation = a.offset();
  a.long_().sub(rsp, 0);
  if (target_.escapes) a.inc(Assembly::variable(&target_.cell->active));
  for (Block* block : graph_.blocks) {
    if (!is_bare_edge(block)) emit_block(block);
  }
  a.bind(shared_exit_);
  a.lea(r11, Assembly::variable(target_.cell));
  a.jmp(asmjit::imm(stubs_.exit));
  int frame_bytes = (registers_.slot_count() + outgoing_words_ + 1) / 2 * 16;
  if (frame_bytes > kMaxFrameBytes) return std::nullopt;
  size_t end = a.offset();
  a.setOffset(reservation);
  a.long_().sub(rsp, frame_bytes);
  a.setOffset(end);
  Assembly::Installed code = a.install(target_.space);
  if (!code.start) return std::nullopt;
  for (const auto& [exit, label] : resumes_) {
    exits_.exits[exit].resume = static_cast<uint32_t>(a.offset_of(label));
  }
  return MachineCode{code.pages, code.start, code.size};
}

const Block* Emitter::next_emitted(const Block* block) const {
  for (size_t i = block->index + 1; i < graph_.blocks.size(); i++) {
    if (!is_bare_edge(graph_.blocks[i])) return graph_.blocks[i];
  }
  return nullptr;
}

// Every forward edge has been emitted by now, and has left its moves for this point.
void Emitter::arrive(Block* block) {
  BlockInfo& info = blocks_[block->index];
  std::vector<Allocator::Edge> edges;
  for (const Arrival& arrival : info.arrivals) edges.push_back(arrival.edge);
  info.start = registers_.choose(block, edges);
  std::vector<Label> direct;
  for (const Arrival& arrival : info.arrivals) {
    auto moves = registers_.moves_along(arrival.edge, block, info.start);
    if (!arrival.label.isValid()) {
      registers_.perform(moves);
    } else if (moves.empty()) {
      direct.push_back(arrival.label);
    } else {
      Assembly::Cold cold(a, arrival.label);
      registers_.perform(moves);
      a.jmp(info.label);
    }
  }
  if (block->is_loop_header()) a.align(asmjit::AlignMode::kCode, 16);
  for (const Label& label : direct) a.bind(label);
}

void Emitter::emit_block(Block* block) {
  BlockInfo& info = blocks_[block->index];
  if (!info.arrivals.empty()) arrive(block);
  a.bind(info.label);
  registers_.enter(block, info.start);
  frame_in_scratch_ = false;
  for (Instr* instr : block->instrs) {
    emit_instr(instr);
    if (!instr->is(ir::kTerminator)) registers_.advance();
  }
}

void Emitter::jump(const Block* from) {
  const Block* to = from->targets[0];
  BlockInfo& info = blocks_[to->index];
  Allocator::Edge edge{from, registers_.assignment()};
  if (to->index <= from->index) {
    auto moves = registers_.moves_along(edge, to, info.start);
    registers_.perform(moves);
    a.jmp(info.label);
  } else if (to == next_emitted(from)) {
    info.arrivals.push_back({edge, Label()});
  } else {
    a.jmp(info.arrivals.emplace_back(Arrival{edge, a.newLabel()}).label);
  }
}

void Emitter::branch(Instr* instr) {
  Test test{CondCode::kZ};
  if (instr->op == Op::Branch) {
    test = compare(instr);
  } else {
    Gp result = registers_.use(instr->inputs[0]);
    a.test(result, result);
  }
  const Block* block = instr->block;
  const Block* next = next_emitted(block);
  auto leads_next = [&](const Block* arm) {
    return (is_bare_edge(arm) ? arm->targets[0] : arm) == next;
  };
  int last = leads_next(block->targets[0]) ? 0 : 1;
  for (int which : {1 - last, last}) {
    const Block* arm = block->targets[which];
    bool falls = which == last && leads_next(arm);
    Label label = blocks_[arm->index].label;
    if (is_bare_edge(arm)) {
      blocks_[arm->targets[0]->index].arrivals.push_back(
          {{arm, registers_.assignment()}, falls ? Label() : label});
    } else {
      blocks_[arm->index].start = registers_.assignment();
    }
    if (which != last) {
      jump_if(test, which == 0, label);
    } else if (!falls) {
      a.jmp(label);
    }
  }
}

void Emitter::leave(Instr* instr) {
  Instr* value = instr->inputs[0];
  int place = value->rep == Rep::Float ? Allocator::kFirstFloat : static_cast<int>(rax.id());
  std::vector<Allocator::Move> moves{{place, registers_.place_of(value), value}};
  registers_.perform(moves);
  if (instr->imm) a.mov(edx, instr->imm);
  if (target_.escapes) a.dec(Assembly::variable(&target_.cell->active));
  a.leave();
  a.clc();
  a.ret();
}

void Emitter::emit_instr(Instr* instr) {
  bool keeps_scratch = false;
  if (instr->op == Op::Guard || instr->op == Op::Branch) jump_along_chain(instr);
  switch (instr->op) {
    case Op::Const:
    case Op::Thread:
    case Op::Phi:
    case Op::Narrow:
    case Op::Landmark:
    case Op::Adopt:
    case Op::Give:
    case Op::Known:
    case Op::Escape: keeps_scratch = true; break;
    case Op::Param: parameter(instr); break;
    case Op::Add:
    case Op::AddChecked: integer_operation(instr, Inst::kIdAdd); break;
    case Op::Sub:
    case Op::SubChecked: integer_operation(instr, Inst::kIdSub); break;
    case Op::Mul:
    case Op::MulChecked: integer_operation(instr, Inst::kIdImul); break;
    case Op::And: integer_operation(instr, Inst::kIdAnd); break;
    case Op::Or: integer_operation(instr, Inst::kIdOr); break;
    case Op::Xor: integer_operation(instr, Inst::kIdXor); break;
    case Op::Shl:
    case Op::ShlChecked: shift(instr, Inst::kIdShl); break;
    case Op::Sar: shift(instr, Inst::kIdSar); break;
    case Op::Shr: shift(instr, Inst::kIdShr); break;
    case Op::FloorDiv:
    case Op::Mod: divide(instr); break;
    case Op::BitLength:
    case Op::BitCount: count_bits(instr); break;
    case Op::FAdd: float_operation(instr, Inst::kIdAddsd); break;
    case Op::FSub: float_operation(instr, Inst::kIdSubsd); break;
    case Op::FMul: float_operation(instr, Inst::kIdMulsd); break;
    case Op::FDiv: float_operation(instr, Inst::kIdDivsd); break;
    case Op::FNeg:
    case Op::FAbs:
    case Op::FSqrt: float_unary(instr); break;
    case Op::ToFloat:
    case Op::Truncate: convert(instr); break;
    case Op::Compare: materialize_condition(instr); break;
    case Op::Select: select(instr); break;
    case Op::Pick: pick(instr); break;
    case Op::Guard: guard(instr); break;
    case Op::GuardType: guard_type(instr); break;
    case Op::UnboxInt:
    case Op::UnboxFloat:
    case Op::LazyFloat: unbox(instr); break;
    case Op::Box: box(instr); break;
    case Op::Load: load(instr); break;
    case Op::Store: store(instr); break;
    case Op::StoreNumber: store_number(instr); break;
    case Op::Reserve: reserve(instr); break;
    case Op::IncRef: increment(registers_.peek(instr->inputs[0])); break;
    case Op::Release:
    case Op::Drop:
    case Op::DecRef: release(instr); break;
    case Op::PushFrame:
    case Op::PopFrame: frame_operation(instr); break;
    case Op::SetPosition:
    case Op::SetDepth: frame_operation(instr), keeps_scratch = true; break;
    case Op::LoadLocal: load_local(instr), keeps_scratch = true; break;
    case Op::StoreLocal: store_local(instr), keeps_scratch = true; break;
    case Op::Call: call_helper(instr); break;
    case Op::Output: output(instr); break;
    case Op::Stream: stream(instr); break;
    case Op::CallQuiet:
    case Op::CallLoud: call_version(instr); break;
    case Op::Resume: resume(instr); break;
    case Op::Poll:
    case Op::CheckStack: poll(instr); break;
    case Op::Jump: jump(instr->block); break;
    case Op::Branch:
    case Op::BranchError: branch(instr); break;
    case Op::Return: leave(instr); break;
    case Op::Exit: jump_to_exit(record_exit(instr, instr->reason)); break;
  }
  frame_in_scratch_ &= keeps_scratch;
}

std::optional<MachineCode> emit(ir::Graph& graph, const Target& target, jit::ExitTable& exits) {
  // The tables grow in vectors that are used again, and last in copies of their exact size.
  static auto& growing = *new jit::ExitTable;
  growing.exits.clear(), growing.frames.clear(), growing.entries.clear(), growing.constants.clear();
  std::optional<MachineCode> code = Emitter(graph, target, growing).run();
  if (code) exits = growing;
  return code;
}

}  // namespace ktjit::x64
