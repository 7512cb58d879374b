#include "jit/x64/allocator.h"

namespace ktjit::x64 {
namespace {

using ir::Block;
using ir::Instr;
using ir::Op;
using ir::Rep;

constexpr uint32_t bits(std::initializer_list<Gpq> registers) {
  uint32_t mask = 0;
  for (const Gpq& reg : registers) mask |= 1U << reg.id();
  return mask;
}

constexpr uint32_t kPreservedByC = bits({rbx, r12, r13, r14});
constexpr uint32_t kGeneral = kPreservedByC | bits({rcx, rdx, rsi, rdi, r8, r9, r10});
constexpr uint32_t kFloats = 0x7FFF0000;
constexpr uint32_t kNever = UINT32_MAX;
// Left free at a loop's header, for what the body computes.
constexpr int kWorkingRegisters = 3;

uint32_t class_of(const Instr* value) { return value->rep == Rep::Float ? kFloats : kGeneral; }
bool needs_place(const Instr* value) { return !is_immediate(value) && value->op != Op::Thread; }
bool is_float(int place) { return place >= Allocator::kFirstFloat; }
Xmm float_register(int place) { return xmm(place - Allocator::kFirstFloat); }

bool is_call(const Instr* instr) {
  return instr->op == Op::Call || instr->op == Op::Stream || instr->op == Op::CallQuiet ||
         instr->op == Op::CallLoud;
}

int find_in(const Allocator::Assignment& assignment, const Instr* value) {
  auto found = std::ranges::find(assignment.holder, value);
  return found == assignment.holder.end() ? Allocator::kNowhere
                                          : static_cast<int>(found - assignment.holder.begin());
}

}  // namespace

Allocator::Allocator(ir::Graph& graph, Assembly& assembly, bool spill_everything)
    : a(assembly),
      liveness_(graph),
      values_(graph.value_count()),
      innermost_(graph.blocks.size()),
      spill_everything_(spill_everything) {
  measure(graph);
}

// Only operands count as uses that want a register. An exit's state can read any place.
void Allocator::measure(ir::Graph& graph) {
  auto for_each_operand = [&](auto&& visit) {
    uint32_t position = 0;
    for (const Block* block : graph.blocks) {
      for (const Instr* instr : block->instrs) {
        position++;
        for (const Instr* input : instr->inputs) visit(input, position);
      }
    }
  };
  for_each_operand([&](const Instr* value, uint32_t) { values_[value->id].use_count++; });
  uint32_t total = 0;
  for (Value& value : values_) {
    value.first_use = total;
    total += std::exchange(value.use_count, 0);
  }
  uses_.resize(total);
  for_each_operand([&](const Instr* operand, uint32_t position) {
    Value& value = values_[operand->id];
    uses_[value.first_use + value.use_count++] = position;
  });
  uint32_t position = 0;
  std::vector<uint32_t> calls_before{0};
  for (Block* block : graph.blocks) {
    block_starts_.push_back(position + 1);
    auto extend = [&](const Instr* value) { values_[value->id].end = position; };
    for (Instr* instr : block->instrs) {
      position++;
      instr->for_each_use(extend);
    }
    for (const Block* successor : block->successors()) {
      for (const Instr* value : liveness_.live_in(successor)) extend(value);
      for (const Instr* phi : successor->phis)
        extend(phi->inputs[successor->predecessor_index(block)]);
    }
    calls_before.push_back(calls_before.back() + std::ranges::any_of(block->instrs, is_call));
  }
  block_starts_.push_back(position + 1);
  for (const Block* block : graph.blocks) {
    if (!block->is_loop_header()) continue;
    uint32_t last = 0;
    for (const Block* latch : block->predecessors) last = std::max(last, latch->index);
    Loop loop{block_starts_[block->index], block_starts_[last + 1],
              calls_before[last + 1] != calls_before[block->index]};
    std::fill(&innermost_[block->index], &innermost_[last] + 1, loop);
  }
}

bool Allocator::used_within(const Instr* operand, const Loop& loop) const {
  const Value& value = values_[operand->id];
  auto uses = std::span(uses_).subspan(value.first_use, value.use_count);
  auto next = std::ranges::lower_bound(uses, loop.start);
  return next != uses.end() && *next < loop.end;
}

uint32_t Allocator::next_use(const Instr* operand, const Loop& loop) const {
  const Value& value = values_[operand->id];
  auto uses = std::span(uses_).subspan(value.first_use, value.use_count);
  auto next = std::ranges::lower_bound(uses, position_);
  if (next != uses.end() && (*next < loop.end || !loop.end)) return *next;
  // In a loop, what is used in the next iteration comes before what is used after the last.
  if (loop.end && block_starts_[operand->block->index] < loop.start && used_within(operand, loop)) {
    return loop.end;
  }
  return next == uses.end() ? kNever : *next + 1;
}

int Allocator::slot_of(const Instr* operand) {
  Value& value = values_[operand->id];
  if (value.slot == kNowhere) {
    auto free = std::ranges::find_if(slot_ends_, [&](uint32_t end) { return end < position_; });
    value.slot = kFirstSlot + static_cast<int>(free - slot_ends_.begin());
    (free == slot_ends_.end() ? slot_ends_.emplace_back() : *free) = std::max(value.end, position_);
  }
  return value.slot;
}

int Allocator::place_of(const Instr* value) const {
  if (value->op == Op::Thread) return static_cast<int>(kThread.id());
  const Value& entry = values_[value->id];
  return is_immediate(value) ? kNowhere : entry.reg != kNowhere ? entry.reg : entry.slot;
}

bool Allocator::holds_floats() const { return occupied_ & kFloats; }

void Allocator::assign(int reg, Instr* value, bool also_in_slot) {
  now_.holder[reg] = value;
  now_.also_in_slot = (now_.also_in_slot & ~(1U << reg)) | uint32_t{also_in_slot} << reg;
  occupied_ |= 1U << reg;
  values_[value->id].reg = static_cast<int8_t>(reg);
}

void Allocator::vacate(int reg) {
  values_[now_.holder[reg]->id].reg = kNowhere;
  now_.holder[reg] = nullptr;
  occupied_ &= ~(1U << reg);
}

void Allocator::spill(int reg) {
  if (!(now_.also_in_slot >> reg & 1)) move(slot_of(now_.holder[reg]), reg);
  vacate(reg);
}

int Allocator::take_register(uint32_t candidates) {
  candidates &= ~locked_;
  int reg = 0;
  if (uint32_t free = candidates & ~occupied_) {
    // The registers that calls preserve are saved for values that turn out to need them.
    reg = std::countr_zero(free & ~kPreservedByC ? free & ~kPreservedByC : free);
  } else {
    uint32_t latest = 0;
    for (; candidates; candidates &= candidates - 1) {
      int other = std::countr_zero(candidates);
      uint32_t use = next_use(now_.holder[other], innermost_[block_->index]);
      if (use >= latest) latest = use, reg = other;
    }
    spill(reg);
  }
  locked_ |= 1U << reg;
  return reg;
}

Mem Allocator::float_constant(int64_t bits) {
  constexpr size_t kRemembered = 16;
  auto recent = std::span(float_constants_).last(std::min(float_constants_.size(), kRemembered));
  for (const auto& [known, label] : recent) {
    if (known == bits) return qword_ptr(label);
  }
  Label label = float_constants_.emplace_back(bits, a.newLabel()).second;
  Assembly::Cold cold(a, label);
  a.embedInt64(bits);
  return qword_ptr(label);
}

void Allocator::load_immediate(int target, const Instr* value) {
  if (target >= kFirstSlot) {
    store(slot_address(target), const_cast<Instr*>(value));
  } else if (!is_float(target)) {
    a.load_constant(gpq(target), value->imm);
  } else if (value->imm == 0) {
    a.xorps(float_register(target), float_register(target));
  } else {
    a.load_constant(rax, value->imm);
    a.movq(float_register(target), rax);
  }
}

void Allocator::move(int target, int source) {
  if (target >= kFirstSlot && source >= kFirstSlot) {
    a.mov(rax, slot_address(source));
    a.mov(slot_address(target), rax);
  } else if (target >= kFirstSlot) {
    is_float(source) ? a.movsd(slot_address(target), float_register(source))
                     : a.mov(slot_address(target), gpq(source));
  } else if (source >= kFirstSlot) {
    is_float(target) ? a.movsd(float_register(target), slot_address(source))
                     : a.mov(gpq(target), slot_address(source));
  } else if (is_float(target)) {
    is_float(source) ? a.movaps(float_register(target), float_register(source))
                     : a.movq(float_register(target), gpq(source));
  } else {
    is_float(source) ? a.movq(gpq(target), float_register(source))
                     : a.mov(gpq(target), gpq(source));
  }
}

void Allocator::store(const Mem& target, Instr* value) {
  int place = place_of(value);
  if (fits_32_bits(value)) {
    a.mov(target, value->imm);
  } else if (is_float(place) && place < kFirstSlot) {
    a.movsd(target, float_register(place));
  } else {
    a.mov(target, peek(value));
  }
}

int Allocator::load(Instr* value) {
  int place = place_of(value);
  if (place != kNowhere && place < kFirstSlot) {
    locked_ |= 1U << place;
    return place;
  }
  int reg = take_register(class_of(value));
  if (place != kNowhere) {
    move(reg, place);
    assign(reg, value, true);
  } else if (value->rep == Rep::Float && value->imm) {
    a.movsd(float_register(reg), float_constant(value->imm));
  } else {
    load_immediate(reg, value);
  }
  return reg;
}

Gp Allocator::use(Instr* value) { return gpq(load(value)); }
Xmm Allocator::use_float(Instr* value) { return float_register(load(value)); }

Gp Allocator::peek(Instr* value) {
  int place = place_of(value);
  if (place != kNowhere && place < kFirstSlot) return gpq(place);
  int scratch = static_cast<int>(rax.id());
  place == kNowhere ? load_immediate(scratch, value) : move(scratch, place);
  return rax;
}

asmjit::Operand Allocator::use_anywhere(Instr* value) {
  bool real = value->rep == Rep::Float;
  if (real && is_immediate(value)) return float_constant(value->imm);
  if (fits_32_bits(value)) return asmjit::imm(value->imm);
  int place = place_of(value);
  if (place >= kFirstSlot) return slot_address(place);
  if (real) return use_float(value);
  return use(value);
}

int Allocator::define_register(Instr* value, const Instr* reusable) {
  int reg = reusable && needs_place(reusable) ? values_[reusable->id].reg : kNowhere;
  if (reg != kNowhere && !liveness_.live_after(reusable, index_)) {
    vacate(reg);
    locked_ |= 1U << reg;
  } else {
    reg = take_register(class_of(value));
  }
  assign(reg, value, false);
  return reg;
}

Gp Allocator::define(Instr* value, const Instr* reusable) {
  return gpq(define_register(value, reusable));
}

Xmm Allocator::define_float(Instr* value, const Instr* reusable) {
  return float_register(define_register(value, reusable));
}

void Allocator::define_at(Instr* value, int place) { assign(place, value, false); }

void Allocator::prepare_call(const Instr* call, std::span<const Argument> arguments) {
  std::vector<Move> moves;
  moves.reserve(arguments.size());
  for (auto [value, place] : arguments) moves.push_back({place, place_of(value), value});
  uint32_t preserved = call->op == Op::Call || call->op == Op::Stream ? kPreservedByC : 0;
  // What the exit of a quiet call needs dies only after the call.
  int horizon = call->is(ir::kExits) ? index_ - 1 : index_;
  for (uint32_t rest = occupied_ & ~preserved; rest; rest &= rest - 1) {
    int reg = std::countr_zero(rest);
    Instr* value = now_.holder[reg];
    uint32_t havens = preserved & class_of(value) & ~occupied_;
    if (!liveness_.live_after(value, horizon)) {
      vacate(reg);
    } else if (havens && next_use(value, innermost_[block_->index]) != kNever) {
      bool also_in_slot = now_.also_in_slot >> reg & 1;
      vacate(reg);
      assign(std::countr_zero(havens), value, also_in_slot);
      move(std::countr_zero(havens), reg);
    } else {
      spill(reg);
    }
  }
  perform(moves);
}

void Allocator::advance() {
  locked_ = 0;
  for (uint32_t rest = occupied_; rest; rest &= rest - 1) {
    int reg = std::countr_zero(rest);
    if (!liveness_.live_after(now_.holder[reg], index_)) {
      vacate(reg);
    } else if (spill_everything_ && block_->instrs[index_]->op != Op::Param) {
      spill(reg);
    }
  }
  index_++;
  position_++;
}

void Allocator::enter(Block* block, const Assignment& assignment) {
  Assignment wanted = assignment;
  for (uint32_t rest = occupied_; rest; rest &= rest - 1) vacate(std::countr_zero(rest));
  liveness_.enter(block);
  for (int reg = 0; reg < kFirstSlot; reg++) {
    Instr* value = wanted.holder[reg];
    if (value && liveness_.live_after(value, -1))
      assign(reg, value, wanted.also_in_slot >> reg & 1);
  }
  block_ = block;
  index_ = 0;
  position_ = block_starts_[block->index];
  locked_ = 0;
}

Allocator::Assignment Allocator::choose(const Block* block, std::span<const Edge> edges) {
  position_ = block_starts_[block->index];
  // The edge that has most in registers has not come through a call, and is likely the hot one.
  const Edge& model = *std::ranges::max_element(edges, {}, [](const Edge& edge) {
    return -std::ranges::count(edge.assignment.holder, nullptr);
  });
  bool header = block->is_loop_header();
  const Loop& loop = innermost_[block->index];
  Assignment chosen;
  uint32_t taken = 0;
  auto give = [&](int reg, Instr* value, bool also_in_slot) {
    chosen.holder[reg] = value;
    chosen.also_in_slot |= uint32_t{also_in_slot} << reg;
    taken |= 1U << reg;
  };
  auto offer = [&](Instr* value, int preferred, int spare, uint32_t allowed) {
    uint32_t free = class_of(value) & ~taken;
    if (std::popcount(free) <= spare || !(free &= allowed)) return;
    bool keep = preferred != kNowhere && free >> preferred & 1;
    give(keep ? preferred : std::countr_zero(free), value, value->block != block);
  };
  auto offer_phis = [&](bool used, int spare) {
    size_t edge = block->predecessor_index(model.from);
    for (Instr* phi : block->phis) {
      if ((values_[phi->id].use_count > 0) != used) continue;
      offer(phi, find_in(model.assignment, phi->inputs[edge]), spare, ~0U);
    }
  };
  if (header) offer_phis(true, kWorkingRegisters);
  for (Instr* value : liveness_.live_in(block)) {
    if (!needs_place(value)) continue;
    int reg = values_[value->id].use_count || !header ? find_in(model.assignment, value) : kNowhere;
    // A loop's invariants are all in their slots, so that giving up a register costs no store.
    if (header && used_within(value, loop)) {
      offer(value, reg, kWorkingRegisters, loop.calls ? kPreservedByC : ~0U);
    } else if (!header && reg != kNowhere) {
      give(reg, value, std::ranges::all_of(edges, [&](const Edge& edge) {
             int there = find_in(edge.assignment, value);
             return there == kNowhere || edge.assignment.also_in_slot >> there & 1;
           }));
    }
  }
  if (!header) offer_phis(true, 0);
  offer_phis(false, header ? kWorkingRegisters + 1 : 0);
  return chosen;
}

std::vector<Allocator::Move> Allocator::moves_along(const Edge& edge, const Block* to,
                                                    const Assignment& wanted) {
  std::vector<Move> moves;
  auto connect = [&](const Instr* target, const Instr* source) {
    int from_reg = needs_place(source) ? find_in(edge.assignment, source) : kNowhere;
    int from = from_reg != kNowhere  ? from_reg
               : needs_place(source) ? values_[source->id].slot
                                     : place_of(source);
    int to_reg = find_in(wanted, target);
    if (to_reg != kNowhere && to_reg != from) moves.push_back({to_reg, from, source});
    bool wants_slot = to_reg == kNowhere || wanted.also_in_slot >> to_reg & 1;
    bool has_slot =
        target == source && (from_reg == kNowhere || edge.assignment.also_in_slot >> from_reg & 1);
    if (wants_slot && !has_slot) moves.push_back({slot_of(target), from, source});
  };
  for (const Instr* value : liveness_.live_in(to)) {
    if (needs_place(value)) connect(value, value);
  }
  size_t index = to->predecessor_index(edge.from);
  for (const Instr* phi : to->phis) connect(phi, phi->inputs[index]);
  return moves;
}

// Makes all the moves as if at once.
void Allocator::perform(std::vector<Move>& moves) {
  std::erase_if(moves, [](const Move& move) { return move.target == move.source; });
  while (!moves.empty()) {
    size_t before = moves.size();
    for (size_t i = moves.size(); i-- > 0;) {
      Move next = moves[i];
      if (std::ranges::find(moves, next.target, &Move::source) != moves.end()) continue;
      next.source == kNowhere ? load_immediate(next.target, next.value)
                              : move(next.target, next.source);
      moves[i] = moves.back();
      moves.pop_back();
    }
    if (moves.size() < before) continue;
    // Only cycles are left.
    int blocked = moves.back().target;
    int scratch = static_cast<int>(r11.id());
    move(scratch, blocked);
    for (Move& other : moves) {
      if (other.source == blocked) other.source = scratch;
    }
  }
}

}  // namespace ktjit::x64
