// The walk over a unit's blocks and loops.
//
// A loop's header is built before its body, from a guess at what the body changes. When a back edge
// does not fit the guess, the graph is built again with that edge in mind. Every loop learns from
// the same attempt, so nesting does not multiply the work.
#include "jit/frontend/builder/builder.h"

#include "jit/frontend/lowering.h"

namespace ktjit::frontend {
namespace {

constexpr int kMaxAttempts = 12;
constexpr int kMaxPeeledInstructions = 300;
constexpr int kMaxPeelingDepth = 2;
constexpr int kMaxEscapesInPeeled = 2;
constexpr int kHugeLoop = 1000;  // instructions
constexpr uint32_t kMaxValues = 400'000;

// A raw result saves a box for each call, if every return turns out to have none.
Rep guess_result(jit::Environment& environment, const Unit& unit) {
  PyTypeObject* only = nullptr;
  for (size_t i = 0; i < unit.sites.size(); i++) {
    const Instruction& at = unit.bytecode.instructions[i];
    const jit::Site& site = unit.sites[i];
    if (at.opcode != Opcode::Return || !site.has(jit::kSeen)) continue;
    const ktree::TypeSet& types = unit.operands[site.operands][0];
    ktree::ClassNode* node =
        types.count == 1 ? environment.tree().class_node(types.items[0]) : nullptr;
    PyTypeObject* type = at.object ? Py_TYPE(at.object) : node ? node->type : nullptr;
    if (!type || (only && type != only)) return Rep::Object;
    only = type;
  }
  return only == &PyLong_Type ? Rep::Int : only == &PyFloat_Type ? Rep::Float : Rep::Object;
}

}  // namespace

Builder::Builder(Arena& arena, jit::Environment& environment, const Request& request,
                 Assumptions& assumptions, Lessons& lessons)
    : arena(arena),
      graph(*arena.make<ir::Graph>(arena)),
      environment(environment),
      tree(environment.tree()),
      request(request),
      assumptions(assumptions),
      lessons(lessons),
      lookups_(&arena),
      nowhere_(graph.make_block()) {}

Value* Builder::pop() {
  Value* value = top();
  path.slots.pop_back();
  changed();
  return value;
}

std::vector<Value*> Builder::pop(int count) {
  std::vector<Value*> values(count);
  while (count-- > 0) values[count] = pop();
  return values;
}

uint64_t Builder::enter_context(uint64_t tag) {
  return std::exchange(context, (context ^ (tag + 0x9E3779B97F4A7C15)) * 0xFF51AFD7ED558CCD >> 1);
}

void Builder::go_to(int index) {
  if (alive()) go_to(take_path(), index);
}

void Builder::go_to(Path other, int index) {
  if (is_alive(other))
    frame->arrivals[frame->unit.flow.block_of[index]].push_back(std::move(other));
}

void Builder::lower_through(int last) {
  for (; alive(); frame->index++) {
    horizon = last;
    changed();
    assumptions.instructions += copies_ == 0;
    bool recorded = site().has(jit::kSeen) || frame->index <= frame->unit.bytecode.first_traced ||
                    at().opcode == Opcode::Resume || frame->unit.complete;
    recorded || is_bookkeeping(at()) ? lower(*this) : exit(Reason::Unseen);
    if (frame->index >= last) break;
  }
  if (graph.value_count() > kMaxValues) give_up();
}

// After `x if c else y`, joining the paths would box a number that is `x` on only some of them. If
// little is left of the block, each path does that on its own.
bool Builder::is_better_copied(const jit::Flow::Block& block, std::vector<Path>& paths) {
  constexpr int kMaxInstructions = 14;
  auto code =
      std::span(frame->unit.bytecode.instructions).subspan(block.first, block.end - block.first);
  auto calls = [](const Instruction& at) {
    return at.opcode == Opcode::Call || at.opcode == Opcode::Send || at.opcode == Opcode::ForIter;
  };
  auto shares_number = [](const Path& one) {
    Value* top = one.slots.back().value;
    return top->is_number() && top->is_unmade() &&
           std::ranges::count(one.slots, top, &Slot::value) > 1;
  };
  return paths.size() > 1 && paths.size() <= 3 && code[0].depth > 0 &&
         code.size() <= kMaxInstructions && has_room() && std::ranges::none_of(code, calls) &&
         std::ranges::any_of(paths, shares_number);
}

void Builder::run_block(int block) {
  std::vector<Path> paths = std::move(frame->arrivals[block]);
  frame->arrivals[block].clear();
  if (paths.empty() || failed_) return;
  const jit::Flow::Block& range = frame->unit.flow.blocks[block];
  auto run_from = [&](std::vector<Path> starts) {
    frame->index = range.first;
    merge(starts);
    lower_through(range.end - 1);
    go_to(range.end);
  };
  if (!is_better_copied(range, paths)) return run_from(std::move(paths));
  for (size_t i = 0; i < paths.size(); i++) {
    uint64_t outer = enter_context(i);
    run_from({std::move(paths[i])});
    context = outer;
    copies_++;
  }
  copies_ -= static_cast<int>(paths.size());
}

bool Builder::worth_peeling(const jit::Flow::Loop& loop) const {
  if (!request.peel_loops || !loop.innermost || !has_room() || peeling_ >= kMaxPeelingDepth)
    return false;
  if (frame->unit.sites[frame->unit.flow.blocks[loop.header].first].has(jit::kBusyLoop))
    return false;
  return size_of(loop) <= kMaxPeeledInstructions;
}

// Of what has been seen to run, without the inner loops.
int Builder::size_of(const jit::Flow::Loop& loop) const {
  int size = 0;
  for (int member : loop.members) {
    if (member < 0) continue;
    const jit::Flow::Block& block = frame->unit.flow.blocks[member];
    if (frame->unit.sites[block.first].has(jit::kSeen)) size += block.end - block.first;
  }
  return size;
}

void Builder::poll_back_edge() {
  Instr* poll = exiting(graph.make(Op::Poll, Rep::None), Reason::Service);
  if (!frame->caller) back_edges_.emplace_back(poll, at().target);
}

void Builder::count_turns() {
  for (auto [poll, target] : back_edges_) {
    if (request.unit.sites[target].has(jit::kTimedLoop))
      poll->imm = reinterpret_cast<int64_t>(&request.unit.turns_left);
  }
}

// Getting a Stream ready costs as much as a few iterations.
bool Builder::may_stream(const jit::Flow::Loop& loop) const {
  const jit::Site& top = frame->unit.sites[frame->unit.flow.blocks[loop.header].first];
  return top.has(jit::kLongLoop) && !top.has(jit::kScalarLoop) && !digressions_;
}

void Builder::run_members(int loop) {
  for (int member : frame->unit.flow.loops[loop].members) {
    member >= 0 ? run_block(member) : run_loop(~member);
  }
}

bool Builder::has_arrivals(int loop) const {
  return std::ranges::any_of(frame->unit.flow.loops[loop].members, [&](int member) {
    return member >= 0 ? !frame->arrivals[member].empty() : has_arrivals(~member);
  });
}

void Builder::run_loop(int index) {
  const jit::Flow& flow = frame->unit.flow;
  const jit::Flow::Loop& loop = flow.loops[index];
  std::vector<Path>& at_header = frame->arrivals[loop.header];
  uint64_t outer = context;
  int copies = copies_;
  auto run_copy = [&](int phase) {
    context = outer;
    enter_context(index * 4 + phase);
    run_members(index);
    context = outer;
    copies_ = copies + 1;
  };
  // Code that is entered within the loop first runs to the end of that iteration.
  std::vector<Path> from_above = std::exchange(at_header, {});
  if (has_arrivals(index)) run_copy(0);
  std::ranges::move(from_above, std::back_inserter(at_header));
  bool peel = !at_header.empty() && worth_peeling(loop);
  peeling_ += peel;
  int budget_before = inlined;
  int escapes_before = escapes;
  int unchecked_before = unchecked_accesses;
  if (peel) run_copy(1);
  if (escapes - escapes_before > kMaxEscapesInPeeled) {
    frame->unit.sites[flow.blocks[loop.header].first].facts |= jit::kBusyLoop;
  }
  if (!at_header.empty() && !failed_) {
    // Both copies must make the same calls inline, or the loop could reuse nothing.
    inlined = budget_before;
    frame->index = flow.blocks[loop.header].first;
    std::vector<Path> entries = std::exchange(at_header, {});
    merge(entries);
    enter_context(index);
    Header header = open_loop(loop);
    if (peel && escapes == escapes_before && unchecked_accesses == unchecked_before &&
        may_stream(loop))
      exiting(graph.make(Op::Landmark, Rep::None), Reason::Early);
    go_to(frame->index);
    escapes_before = escapes;
    run_copy(2);
    // Any other loop is sure to beat the interpreter, and a count would show in its time.
    bool is_doubtful = escapes - escapes_before > kMaxEscapesInPeeled || size_of(loop) > kHugeLoop;
    if (is_doubtful && !frame->caller && request.picks_timed_loops)
      frame->unit.sites[flow.blocks[loop.header].first].facts |= jit::kTimedLoop;
    for (Path& back : std::exchange(at_header, {})) {
      resume_path(std::move(back));
      close_loop(header);
    }
  }
  peeling_ -= peel;
  copies_ = copies;
}

void Builder::start_at(int index) {
  const jit::Flow& flow = frame->unit.flow;
  const jit::Flow::Block& block = flow.blocks[flow.block_of[index]];
  frame->index = index;
  if (index != block.first) lower_through(block.end - 1);
  go_to(index == block.first ? index : block.end);
}

void Builder::run_arrivals(Activation& activation) {
  frame = &activation;
  run_members(0);
  frame = activation.caller;
}

void Builder::run(Activation& activation) {
  frame = &activation;
  activation.arrivals.resize(activation.unit.flow.blocks.size());
  start_at(activation.index);
  run_arrivals(activation);
}

ir::Graph* Builder::run() {
  path.block = graph.make_block();
  graph.place(path.block);
  Activation root{.unit = request.unit, .index = request.index};
  frame = &root;
  if (!depend_on_unit(request.unit)) return nullptr;
  lower_entry(*this);
  run(root);
  if (request.kind != Request::Kind::Quiet) count_turns();
  return failed_ ? nullptr : &graph;
}

ir::Graph* build(Arena& arena, jit::Environment& environment, const Request& request,
                 Assumptions& assumptions) {
  for (Lessons lessons; lessons.attempt < kMaxAttempts; lessons.attempt++) {
    bool raw = request.kind == Request::Kind::Quiet && !lessons.boxed_result;
    assumptions.result = raw ? guess_result(environment, request.unit) : Rep::Object;
    assumptions.edges.clear();
    assumptions.units.clear();
    assumptions.instructions = 0;
    assumptions.escapes = false;
    ir::Graph* graph = Builder(arena, environment, request, assumptions, lessons).run();
    if (!graph || !std::exchange(lessons.retry, false)) return graph;
  }
  return nullptr;
}

}  // namespace ktjit::frontend
