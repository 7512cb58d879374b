// Emitting instructions onto the current path, folding them on the way.
#include "jit/frontend/builder/builder.h"
#include "jit/ir/fold.h"

namespace ktjit::frontend {
namespace {

// Testing objects again would keep them past their release. A late pass does that for them.
void absorb_numeric_comparison(Instr* instr) {
  const Instr* test = instr->inputs[0];
  if (test->op == Op::Compare && !test->inputs[0]->counted() && !test->inputs[1]->counted()) {
    ir::absorb_comparison(instr);
  }
}

}  // namespace

Instr* Builder::emit(Instr* instr) {
  Instr* folded = ir::fold(graph, instr);
  if (folded != instr) return folded;
  if (fusion && instr->is(ir::kWrites | ir::kEscapes) && !fusion->fills) stop_fusing();
  if (instr->is(ir::kExits) && !instr->state) instr->state = before();
  instr->block = path.block;
  path.block->instrs.push_back(instr);
  return instr;
}

Instr* Builder::immortal(PyObject* object) {
  return graph.constant(Rep::Object, reinterpret_cast<int64_t>(object));
}

Instr* Builder::arithmetic(Op op, Instr* left, Instr* right) {
  Instr* instr = graph.make(op, right->rep, {left, right});
  if (instr->is(ir::kExits)) instr->reason = Reason::Case;
  return emit(instr);
}

Instr* Builder::compare(Cond cond, Instr* left, Instr* right) {
  if (cond == Cond::Ne && right->is_const(0) && left->range.within(0, 1)) return left;
  Instr* instr = graph.make(Op::Compare, Rep::Int, {left, right});
  instr->cond = cond;
  return emit(instr);
}

Instr* Builder::negate(Instr* truth) {
  if (truth->op != Op::Compare || truth->inputs[0]->counted() || truth->inputs[1]->counted()) {
    return compare(Cond::Eq, truth, integer(0));
  }
  Instr* instr = graph.make(Op::Compare, Rep::Int, truth->inputs);
  instr->cond = truth->cond;
  instr->flags = truth->flags ^ ir::kNegated;
  return emit(instr);
}

Instr* Builder::narrow(Instr* value, ir::Range range) {
  range = {std::max(range.low, value->range.low), std::min(range.high, value->range.high)};
  if (range == value->range || range.low > range.high) return value;
  Instr* instr = graph.make(Op::Narrow, Rep::Int, {value});
  instr->range = range;
  return emit(instr);
}

Instr* Builder::access(Op op, Rep rep, std::initializer_list<Instr*> operands,
                       const Address& address) {
  Instr* inputs[4];
  Instr** end = std::ranges::copy(operands, inputs).out;
  *end++ = address.base;
  if (address.index) *end++ = address.index;
  Instr* instr = graph.make(op, rep, std::span<Instr* const>(inputs, end));
  instr->offset = address.offset;
  instr->heap = address.heap;
  instr->width = address.width;
  if (address.is_shared) instr->traits &= ~ir::kPure;
  return emit(instr);
}

Instr* Builder::load(Rep rep, const Address& address) { return access(Op::Load, rep, {}, address); }

void Builder::store(const Address& address, Instr* value) {
  access(Op::Store, Rep::None, {value}, address);
}

Instr* Builder::call(const ir::Helper& helper, std::span<Instr* const> arguments) {
  Instr* instr = graph.make(Op::Call, helper.result, arguments);
  instr->helper = &helper;
  instr->traits = helper.traits;
  instr->heap = helper.heap;
  return instr->is(ir::kEscapes) ? escape(instr) : emit(instr);
}

Instr* Builder::exiting(Instr* instr, Reason reason, ir::State* state) {
  instr->reason = reason;
  instr->state = state;
  return emit(instr);
}

void Builder::guard(Cond cond, Instr* left, Instr* right, Reason reason) {
  if (std::optional<bool> outcome = ir::decide(cond, left, right)) {
    if (!*outcome) exit(reason);
    return;
  }
  Instr* instr = graph.make(Op::Guard, Rep::None, {left, right});
  instr->cond = cond;
  exiting(instr, reason);
}

void Builder::guard_that(Instr* truth, Reason reason, ir::State* state) {
  if (truth->is_const()) {
    if (!truth->imm) exit(reason, state);
    return;
  }
  Instr* instr = graph.make(Op::Guard, Rep::None, {truth, integer(0)});
  instr->cond = Cond::Ne;
  absorb_numeric_comparison(instr);
  exiting(instr, reason, state);
}

void Builder::guard_within(Instr*& value, int64_t low, int64_t high) {
  if (value->range.within(low, high)) return;
  if (value->range.high <= high) {
    guard(Cond::Ge, value, integer(low));
  } else if (value->range.low >= low) {
    guard(Cond::Le, value, integer(high));
  } else {
    auto count = static_cast<int64_t>(static_cast<uint64_t>(high) - low + 1);
    guard(Cond::Below, arithmetic(Op::Sub, value, integer(low)), integer(count));
  }
  value = narrow(value, {low, high});
}

void Builder::exit(Reason reason, ir::State* state) {
  exiting(graph.make(Op::Exit, Rep::None), reason, state);
  abandon_path();
}

Path Builder::fork(Instr* truth) {
  if (!alive() || (truth->is_const() && truth->imm)) return dead_path();
  if (truth->is_const()) {
    Path other = copy(path);
    abandon_path();
    return other;
  }
  Instr* branch = graph.make(Op::Branch, Rep::None, {truth, integer(0)});
  branch->cond = Cond::Ne;
  Path other = fork(branch, true);
  absorb_numeric_comparison(branch);
  return other;
}

// The other arm's block is placed when its path is taken up, so that loops stay in one piece.
Path Builder::fork(Instr* branch, bool goes_on_first) {
  if (!alive()) return dead_path();
  emit(branch);
  Path other = copy(path);
  ir::Block* from = path.block;
  path.block = graph.make_block();
  other.block = graph.make_block();
  ir::Graph::link(from, goes_on_first ? path.block : other.block);
  ir::Graph::link(from, goes_on_first ? other.block : path.block);
  graph.place(path.block);
  return other;
}

void Builder::resume_path(Path other) {
  if (!is_alive(other)) return abandon_path();
  path = std::move(other);
  if (path.block->index == 0 && path.block != graph.blocks[0]) graph.place(path.block);
  changed();
}

Path Builder::take_path() {
  Path taken = std::move(path);
  path = dead_path();
  return taken;
}

}  // namespace ktjit::frontend
