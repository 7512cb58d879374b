#include <charconv>
#include <sstream>
#include <vector>

#include "jit/ir/text.h"

namespace ktjit::ir {
namespace {

class Printer {
 public:
  explicit Printer(const Graph& graph) : graph_(graph), numbers_(graph.value_count(), -1) {}

  std::string run() {
    int next = 0;
    for (const Block* block : graph_.blocks) {
      for (const Instr* phi : block->phis) numbers_[phi->id] = next++;
      for (const Instr* instr : block->instrs) {
        if (instr->rep != Rep::None) numbers_[instr->id] = next++;
      }
    }
    for (const Block* block : graph_.blocks) {
      out_ << 'b' << block->index << ':';
      if (block->predecessors.size() > 1) {
        out_ << " <-";
        for (const Block* predecessor : block->predecessors) out_ << " b" << predecessor->index;
      }
      out_ << '\n';
      for (const Instr* phi : block->phis) line(*phi);
      for (const Instr* instr : block->instrs) line(*instr);
    }
    return out_.str();
  }

 private:
  void value(const Instr* instr) {
    if (instr->op == Op::Thread) {
      out_ << " thread";
    } else if (!instr->is_const()) {
      out_ << " v" << numbers_[instr->id];
    } else if (instr->rep == Rep::Float) {
      char digits[32];
      out_ << " #f"
           << std::string_view(digits,
                               std::to_chars(digits, std::end(digits), instr->number()).ptr);
    } else {
      out_ << (instr->rep == Rep::Object ? " #o" : " #") << instr->imm;
    }
  }

  void attributes(const Instr& instr) {
    if (instr.helper) out_ << " helper=" << instr.helper->name;
    if (instr.cond != Cond::Eq) out_ << " cond=" << kCondNames[static_cast<int>(instr.cond)];
    if (instr.width != Width::Word) out_ << " width=" << kWidthNames[static_cast<int>(instr.width)];
    if (instr.imm) out_ << " imm=" << instr.imm;
    if (instr.offset) out_ << " offset=" << instr.offset;
    if (instr.heap && !instr.helper) out_ << " heap=" << static_cast<int64_t>(instr.heap);
    if (instr.type) out_ << " type=" << instr.type;
    if (instr.range != Range{}) out_ << " range=" << instr.range.low << ',' << instr.range.high;
    if (instr.reason != Reason::Type) {
      out_ << " reason=" << kReasonNames[static_cast<int>(instr.reason)];
    }
    for (size_t bit = 0; bit < std::size(kFlagNames); bit++) {
      if (instr.flags >> bit & 1) out_ << " flag=" << kFlagNames[bit];
    }
  }

  void state(const State& state) {
    out_ << " { " << State::kModeNames[static_cast<int>(state.mode)];
    if (state.next) out_ << " next=" << state.next;
    if (state.pushed) out_ << " pushed=" << int{state.pushed};
    if (state.synced) out_ << " synced=1";
    if (state.doomed) out_ << " doomed=" << state.doomed;
    for (const FrameState& frame : state.frames) {
      out_ << " frame=" << reinterpret_cast<intptr_t>(frame.unit) << ',' << frame.index << ','
           << frame.locals << ',' << frame.stack;
      if (frame.continuation != Continuation::Push || frame.operands) {
        out_ << ',' << static_cast<int>(frame.continuation) << ',' << int{frame.operands};
      }
    }
    out_ << " |";
    for (const Entry& entry : state.entries) {
      if (entry.local) out_ << " local";
      if (entry.kind != Entry::Kind::Object) {
        out_ << ' ' << Entry::kKindNames[static_cast<int>(entry.kind)];
        if (entry.count) out_ << '=' << entry.count;
      }
      if (entry.value) value(entry.value);
    }
    out_ << " }";
  }

  void line(const Instr& instr) {
    out_ << ' ';
    if (instr.rep != Rep::None) {
      value(&instr);
      out_ << ':' << "-oif"[static_cast<int>(instr.rep)] << " =";
    }
    out_ << ' ' << info(instr.op).name;
    for (const Instr* input : instr.inputs) value(input);
    attributes(instr);
    if (instr.state) state(*instr.state);
    if (!instr.held.empty()) out_ << " held";
    for (const Instr* reference : instr.held) value(reference);
    if (instr.is(kTerminator) && instr.block->targets[0]) {
      out_ << " ->";
      for (const Block* successor : instr.block->successors()) out_ << " b" << successor->index;
    }
    out_ << '\n';
  }

  const Graph& graph_;
  std::vector<int> numbers_;
  std::ostringstream out_;
};

}  // namespace

std::string print(const Graph& graph) { return Printer(graph).run(); }

}  // namespace ktjit::ir
