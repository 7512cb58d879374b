// Guards, and the table entries behind them. An exit's code only pushes its number.
#include "jit/x64/emitter.h"

namespace ktjit::x64 {

using jit::ExitEntry;

ExitEntry Emitter::locate(const Instr* value) {
  int place = registers_.place_of(value);
  if (place >= Allocator::kFirstSlot) {
    return {.place = ExitEntry::Place::Stack, .where = Allocator::slot_address(place).offsetLo32()};
  }
  if (place != Allocator::kNowhere) return {.place = ExitEntry::Place::Register, .where = place};
  constexpr ptrdiff_t kRemembered = 12;
  auto& constants = exits_.constants;
  auto known = std::find(constants.end() - std::min(std::ssize(constants), kRemembered),
                         constants.end(), value->imm);
  auto index = static_cast<int32_t>(known - constants.begin());
  if (known == constants.end()) constants.push_back(value->imm);
  return {.place = ExitEntry::Place::Constant, .where = index};
}

uint32_t Emitter::record_exit(const Instr* instr, ir::Reason reason) {
  const ir::State& state = *instr->state;
  auto same_frame = [](const ir::FrameState& a, const ir::FrameState& b) {
    return a.unit == b.unit && a.index == b.index && a.stack == b.stack &&
           a.continuation == b.continuation && a.operands == b.operands;
  };
  auto& frames = exits_.frames;
  if (frames.size() < state.frames.size() ||
      !std::ranges::equal(std::span(frames).last(state.frames.size()), state.frames, same_frame)) {
    frames.insert(frames.end(), state.frames.begin(), state.frames.end());
  }
  exits_.exits.push_back({
      .mode = state.mode,
      .reason = reason,
      .synced = state.synced,
      .rewinds = state.rewinds,
      .serves = instr->has(ir::kServes),
      .pushed = state.pushed,
      .frame_count = static_cast<uint8_t>(state.frames.size()),
      .doomed = static_cast<uint16_t>(state.doomed),
      .held = static_cast<uint16_t>(instr->held.size()),
      .next = state.next,
      .site_index = state.site.index,
      .first_frame = static_cast<uint32_t>(frames.size() - state.frames.size()),
      .first_entry = static_cast<uint32_t>(exits_.entries.size()),
      .result = instr->op == Op::Resume && !instr->inputs.empty() ? locate(instr->inputs[0])
                                                                  : ExitEntry{},
      .site_unit = state.site.unit,
  });
  auto& entries = exits_.entries;
  for (const Instr* reference : instr->held) entries.push_back(locate(reference));
  bool in_run = false;
  for (const ir::Entry& entry : state.entries) {
    bool kept = entry.kind == ir::Entry::Kind::Kept || (entry.local && state.synced);
    if (!kept) {
      ExitEntry& placed = entries.emplace_back(entry.value ? locate(entry.value) : ExitEntry{});
      placed.kind = entry.kind;
      placed.count = static_cast<uint16_t>(entry.count);
    } else if (in_run) {
      entries.back().count++;
    } else {
      entries.push_back({.kind = ir::Entry::Kind::Kept, .count = 1});
    }
    in_run = kept;
  }
  // The exits of one instruction mostly find everything in the same places.
  uint32_t& first = exits_.exits.back().first_entry;
  size_t count = entries.size() - first;
  if (first >= count &&
      std::equal(entries.begin() + first, entries.end(), entries.end() - 2 * ptrdiff_t(count))) {
    entries.resize(first);
    first -= static_cast<uint32_t>(count);
  }
  return static_cast<uint32_t>(exits_.exits.size()) - 1;
}

void Emitter::jump_to_exit(uint32_t exit) {
  a.push(exit);
  a.jmp(shared_exit_);
}

Label Emitter::exit_label(const Instr* instr) {
  Label label = a.newLabel();
  Assembly::Cold cold(a, label);
  jump_to_exit(record_exit(instr, instr->reason));
  return label;
}

// Only for exits that are right whether or not their condition fails.
void Emitter::maybe_force_exit(const Instr* instr) {
  if (!target_.force_exits) return;
  Label forced = a.newLabel();
  a.dec(Assembly::variable(&forced_exit_countdown, 4));
  a.jle(forced);
  Assembly::Cold cold(a, forced);
  jump_to_exit(record_exit(instr, ir::Reason::Service));
}

void Emitter::guard(Instr* instr) {
  Test test = compare(instr);
  jump_if(test, instr->has(ir::kNegated), exit_label(instr));
}

void Emitter::guard_type(Instr* instr) {
  Gp object = registers_.use(instr->inputs[0]);
  maybe_force_exit(instr);
  jump_unless_type(object, reinterpret_cast<const void*>(instr->imm), exit_label(instr));
}

void Emitter::exit_and_perhaps_return(const Instr* instr, Label exit) {
  auto [number, back] = resumes_.emplace_back(record_exit(instr, instr->reason), a.newLabel());
  a.bind(back);
  Assembly::Cold cold(a, exit);
  jump_to_exit(number);
}

void Emitter::resume(Instr* instr) {
  Label exit = a.newLabel();
  if (!instr->inputs.empty()) {
    Gp result = registers_.use(instr->inputs[0]);
    a.test(result, result);
    a.jz(exit);
  }
  maybe_force_exit(instr);
  a.mov(rax, Assembly::variable(&target_.cell->expected));
  a.cmp(rax, ptr(kThread, layout.thread.breaker));
  a.jne(exit);
  exit_and_perhaps_return(instr, exit);
}

void Emitter::poll(Instr* instr) {
  if (instr->op == Op::Poll) {
    maybe_force_exit(instr);
    a.cmp(byte_ptr(kThread, layout.thread.breaker), 0);
    Label exit = a.newLabel();
    a.jne(exit);
    if (instr->imm) {
      a.load_constant(rax, instr->imm);
      a.dec(dword_ptr(rax));
      a.jle(exit);
    }
    return exit_and_perhaps_return(instr, exit);
  }
  // With the initial-exec model the variable lies at the same offset in every thread.
  Mem floor = qword_ptr(reinterpret_cast<char*>(&stack_floor) -
                        static_cast<char*>(__builtin_thread_pointer()));
  floor.setAddrType(Mem::AddrType::kAbs);
  floor.setSegment(fs);
  a.cmp(rsp, floor);
  a.jb(exit_label(instr));
}

}  // namespace ktjit::x64
