// Inlining the resumption of a generator or a coroutine into the loop or the `await` that drives
// it.
//
// The generator stays a real object, and between two items its frame is complete. So it can come
// from anywhere, and go anywhere after the loop. Its locals are read as they are needed, and its
// frame is linked to the thread only before an escape.
#include <bit>

#include "cpython/interpreter/chains.h"
#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/generators.h"
#include "jit/frontend/lowering.h"
#include "jit/limits.h"

namespace ktjit::frontend {
namespace {

using ir::Width;

constexpr size_t kMaxResumePoints = 8;
constexpr int kMaxEscapingGenerator = 80;
constexpr ir::Heap kProgress = heap::kIterators;

// Besides ForIter and Send, a call of `next` resumes a generator.
bool is_call(const Instruction& instruction) { return instruction.opcode == Opcode::Call; }
Value* subject(const Builder& b) { return b.top(b.at().cursor + (b.at().opcode == Opcode::Send)); }
int subject_operand(const Builder& b) { return is_call(b.at()); }

Address in_frame(Instr* generator, int offset, ir::Heap heap) {
  return {generator, layout.generator.frame + offset, heap};
}

Address state_of(Instr* generator) {
  return {generator, layout.generator.state, kProgress, nullptr, Width::I8};
}

void set_depth(Builder& b, Instr* generator, size_t slots) {
  Address depth = in_frame(generator, layout.frame.depth, heap::kFrames);
  auto count = static_cast<int64_t>(slots);
  if (!layout.tagged_slots) depth.width = Width::I32;
  b.store(depth,
          layout.tagged_slots
              ? b.arithmetic(Op::Add, generator,
                             b.integer(layout.generator.frame + layout.frame.slots + 8 * count))
              : b.integer(count));
}

void count_call(Builder& b, int change) {
  Address remaining{b.graph.thread(), layout.thread.recursion, heap::kWorld | heap::kFrames,
                    nullptr, Width::I32};
  Instr* now = b.load(Rep::Int, remaining);
  remaining.heap = heap::kFrames;
  b.store(remaining, b.arithmetic(Op::Add, now, b.integer(change)));
}

// The thread has two chains that a running generator is part of.
struct Chain {
  int head;  // in the thread
  int node;  // in the generator
  int link;  // in the node
};

std::array<Chain, 2> chains() {
  return {{{layout.thread.frame, layout.generator.frame, layout.frame.previous},
           {layout.thread.handled, layout.generator.handled, layout.generator.handled_link}}};
}

void unlink_generator(Builder& b) {
  if (b.path.pushed <= b.frame->depth) return;
  static const ir::Helper kLeave = helper<cpython::note_leaving>(
      {.name = "note_leaving", .traits = ir::kWrites, .heap = heap::kFrames});
  if (layout.thread.profiled) {
    Instr* profiled = b.load(Rep::Int, {b.graph.thread(), layout.thread.profiled, heap::kAll});
    b.either(
        b.compare(Cond::Eq, profiled, b.integer(0)), [] {},
        [&] { b.call(kLeave, {b.graph.thread()}); });
  }
  for (Chain chain : chains()) {
    Address link{b.generator_of(*b.frame), chain.node + chain.link, heap::kFrames};
    b.store({b.graph.thread(), chain.head, heap::kFrames}, b.load(Rep::Int, link));
    b.store(link, b.integer(0));
  }
  count_call(b, 1);
  b.path.pushed--;
}

// The instructions at which it can be resumed. Within a handler, that is the interpreter's job.
std::vector<int> resume_points(const Unit& unit) {
  std::vector<int> points;
  for (int i = 0; i < std::ssize(unit.sites); i++) {
    if (unit.bytecode.instructions[i].opcode == Opcode::Resume &&
        unit.bytecode.instructions[i].depth >= 0 &&
        !unit.flow.blocks[unit.flow.block_of[i]].in_handler) {
      points.push_back(i);
    }
  }
  // The start comes last, because it comes once.
  std::ranges::rotate(points, points.begin() + 1);
  return points;
}

Unit* inlinable_generator(Builder& b, const jit::Target& target) {
  Unit* unit =
      target.kind == jit::Target::Kind::Generator ? b.environment.unit(target.id) : nullptr;
  if (!unit || !b.has_room() || !unit->sites_seen || unit->complete ||
      !b.tree.module_node(unit->globals) || !b.tree.module_node(unit->builtins) ||
      unit->sites_seen > (unit->often_escapes ? kMaxEscapingGenerator : jit::kMaxInlinedCallee) ||
      std::ssize(unit->sites) > 8 * jit::kMaxInlinedCallee ||
      b.inlined + unit->sites_seen > jit::kMaxInlinedTotal ||
      resume_points(*unit).size() > kMaxResumePoints) {
    return nullptr;
  }
  for (const Activation* frame = b.frame; frame; frame = frame->caller) {
    if (&frame->unit == unit) return nullptr;
  }
  bool fits =
      b.expected_type(subject(b), subject_operand(b)) == cpython::generator_type(unit->code);
  return fits && b.depend_on_unit(*unit) ? unit : nullptr;
}

void guard_resumable(Builder& b, Instr* generator, const Activation& activation) {
  auto guard_field = [&](int offset, const void* expected) {
    b.guard(Cond::Eq, b.load(Rep::Int, in_frame(generator, offset, 0)), b.address(expected),
            Reason::Type);
  };
  b.guard(Cond::Lt, b.load(Rep::Int, state_of(generator)), b.integer(cpython::kRunning));
  guard_field(layout.frame.globals, activation.globals->dict);
  guard_field(layout.frame.builtins, activation.builtins->dict);
  guard_interpreter(b);
  guard_recursion(b);
}

// The interpreter may have been the last to run the generator.
void clear_cursors(Builder& b, Instr* generator, const cpython::Bytecode& bytecode, int index) {
  static const ir::Helper kClear = helper<cpython::clear_cursors>(
      {.name = "clear_cursors", .traits = ir::kWrites, .heap = heap::kFrames});
  Instr* words = nullptr;
  for (uint64_t rest = bytecode.instructions[index].cursors; rest; rest &= rest - 1) {
    int slot = layout.frame.slots + 8 * (bytecode.locals + std::countr_zero(rest));
    Instr* word = b.load(Rep::Int, in_frame(generator, slot, heap::kAll));
    words = words ? b.arithmetic(Op::Or, words, word) : word;
  }
  if (!words) return;
  auto clear = [&] {
    Instr* frame = b.arithmetic(Op::Add, generator, b.integer(layout.generator.frame));
    b.guard(Cond::Ne, b.call(kClear, {frame, b.address(&bytecode), b.integer(index)}),
            b.integer(0));
  };
  b.either(b.compare(Cond::Eq, words, b.integer(layout.tagged_slots)), [] {}, clear);
}

// Takes up the frame at one resume point, and builds the rest of that block.
void take_up(Builder& b, Activation& activation, int point) {
  const cpython::Bytecode& bytecode = activation.unit.bytecode;
  bool sends = b.at().opcode == Opcode::Send;
  bool starts = point == bytecode.first_traced;
  if (sends && starts) b.guard(Cond::Eq, b.box(b.top()), b.immortal(Py_None));
  if (bytecode.is_delegating(point + 1)) {
    // It could be one that waits for this very code.
    Address unlinked{b.address(&cpython::unlinked_generators), 0, heap::kWorld};
    b.guard(Cond::Eq, b.load(Rep::Int, unlinked), b.integer(0));
  }
  clear_cursors(b, subject(b)->object, bytecode, point + 1);
  if (!b.alive()) return;
  Value* sent = sends ? b.pop() : b.constant(Py_None);
  Instr* generator = b.generator_of(activation);
  b.store(state_of(generator), b.integer(cpython::kRunning));
  Instr* function = b.load(Rep::Object, in_frame(generator, layout.frame.function, 0));
  function->flags |= ir::kStable;
  b.push(b.object(function, &PyFunction_Type));
  b.frame->continuation = ir::Continuation::Resume;
  b.frame = &activation;
  b.take_up_frame(bytecode.instructions[point].depth - !starts,
                  bytecode.instructions[point].cursors);
  if (!starts) b.push(sent);
  b.start_at(point + 1);
  b.frame = activation.caller;
  b.frame->continuation = ir::Continuation::Push;
}

void resume_unit(Builder& b, Unit* unit) {
  Activation activation{.unit = *unit,
                        .caller = b.frame,
                        .depth = b.frame->depth + 1,
                        .base = b.path.slots.size() - (b.at().opcode == Opcode::Send),
                        .is_resumed = true};
  enter_namespaces(b, activation);
  Instr* generator = subject(b)->object;
  guard_resumable(b, generator, activation);
  Instr* position = b.load(Rep::Int, in_frame(generator, layout.frame.position, kProgress));

  b.inlined += unit->sites_seen;
  activation.arrivals.resize(unit->flow.blocks.size());
  uint64_t outer = b.enter_context(uint64_t{unit->id} << 34 | b.frame->index);
  uint64_t context = b.context;
  for (int point : resume_points(*unit)) {
    if (!b.alive()) break;
    // One that has not started stands before the instruction that drops what it is sent.
    bool starts = point == unit->bytecode.first_traced;
    void* expected =
        cpython::address_of_unit(unit->code, unit->bytecode.instructions[point - starts].start);
    Instr* is_there = b.compare(Cond::Eq, position, b.address(expected));
    Path others = starts ? b.dead_path() : b.fork(is_there);
    if (starts) b.guard_that(is_there, Reason::Service);
    b.enter_context(point);
    take_up(b, activation, point);
    b.context = context;
    b.resume_path(std::move(others));
  }
  b.frame->continuation = ir::Continuation::Resume;
  b.run_arrivals(activation);
  b.frame->continuation = ir::Continuation::Push;
  b.context = outer;
  b.merge(activation.returns);
  if (is_call(b.at()) && b.alive()) b.finish({b.pop()});
}

}  // namespace

// Each generator that the site has seen gets an arm, and the rest share the generic one.
void resume_generator(Builder& b, void (*generically)(Builder& b)) {
  const ktree::Few<jit::Target> targets = b.targets();
  bool inlines = !targets.open && !b.site().trouble && b.request.inline_calls && !b.fusion &&
                 b.frame->depth + 1 < jit::kMaxInlineDepth;
  std::vector<Path> ends;
  for (const jit::Target& target : targets) {
    Unit* unit = inlines && b.alive() ? inlinable_generator(b, target) : nullptr;
    if (!unit) continue;
    b.type_of(subject(b), subject_operand(b));
    Instr* code = b.load(Rep::Int, in_frame(b.box(subject(b)), layout.frame.code, 0));
    Instr* matches = b.compare(Cond::Eq, code, b.address(unit->code));
    bool is_last = std::ssize(ends) + 1 == targets.count;
    Path others = is_last ? b.dead_path() : b.fork(matches);
    if (is_last) b.guard_that(matches, Reason::Type);
    if (b.alive()) resume_unit(b, unit);
    ends.push_back(b.take_path());
    b.resume_path(std::move(others));
  }
  if (b.alive()) generically(b);
  ends.push_back(b.take_path());
  b.merge(ends);
}

void link_generator(Builder& b, const Activation& activation) {
  Instr* generator = b.generator_of(activation);
  for (Chain chain : chains()) {
    Address head{b.graph.thread(), chain.head, heap::kFrames};
    b.store({generator, chain.node + chain.link, heap::kFrames}, b.load(Rep::Int, head));
    b.store(head, b.arithmetic(Op::Add, generator, b.integer(chain.node)));
  }
  count_call(b, -1);
}

void yield_to_resumer(Builder& b) {
  Activation& activation = *b.frame;
  Instr* generator = b.generator_of(activation);
  Value* item = b.pop();
  b.store_frame();
  b.give_locals();
  set_depth(b, generator, b.path.slots.size() - activation.local(0));
  void* next = cpython::address_of_unit(activation.unit.code, (&b.at())[1].start);
  b.store(in_frame(generator, layout.frame.position, kProgress), b.address(next));
  b.store(state_of(generator), b.integer(b.at().arg ? cpython::kDelegating : cpython::kSuspended));
  unlink_generator(b);
  b.path.slots.resize(activation.base);
  b.push(item);
  activation.returns.push_back(b.take_path());
}

void return_to_resumer(Builder& b, Value* result) {
  Activation& activation = *b.frame;
  Activation& caller = *activation.caller;
  // `next` raises, which the exit does. If that is common, the call is no longer inlined.
  if (is_call(caller.instruction())) return b.exit(Reason::Result);
  Instr* generator = b.generator_of(activation);
  bool looked_at = b.site().has(jit::kFrameObject);
  std::vector<Value*> dropped;
  if (looked_at) {
    leave_loudly(b, result);
  } else {
    Instr* object = b.load(Rep::Int, in_frame(generator, layout.frame.object, heap::kFrames));
    Instr* handled = b.load(Rep::Int, {generator, layout.generator.handled, heap::kWorld});
    b.guard(Cond::Eq, b.arithmetic(Op::Or, object, handled), b.integer(0), Reason::Frame);
    for (int i = 0; i < activation.unit.bytecode.locals; i++) b.local(i);
    unlink_generator(b);
    b.store(state_of(generator), b.integer(cpython::kFinished));
    set_depth(b, generator, 0);
    Address slot = in_frame(generator, layout.frame.function, kProgress);
    Instr* function = b.load(Rep::Object, slot);
    b.store(slot, b.integer(layout.tagged_slots));
    b.emit(Op::Adopt, Rep::None, {function});
    dropped = b.leave_activation();
    dropped.back() = b.object(function, &PyFunction_Type);
  }
  if (!b.alive()) return;
  b.frame = &caller;
  caller.continuation = ir::Continuation::Push;
  b.push(result);
  release_after_return(b, dropped, {.next = b.at().taking_result(), .blame = &activation},
                       looked_at);
  if (b.at().opcode == Opcode::ForIter && b.alive())
    b.release(b.pop(1), {.next = b.at().target, .blame = &activation});
  b.go_to(b.at().target);
  caller.continuation = ir::Continuation::Resume;
  b.frame = &activation;
}

}  // namespace ktjit::frontend
