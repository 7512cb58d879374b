// Dominators and liveness, against their definitions on random reducible graphs.
#include "jit/ir/analysis.h"

#include <random>
#include <set>
#include <vector>

#include "ir_text.h"

namespace ktjit::test {
namespace {

using namespace ir;

constexpr int kGraphs = 150;

// A random program of nested conditionals and loops, with `break`, `continue` and `return`.
class Program {
 public:
  explicit Program(int seed) : random_(seed) {
    graph.place(at_.block = graph.make_block());
    statements(4);
    end(Op::Return, {any()});
  }

  Arena arena;
  Graph graph{arena};
  std::vector<Instr*> values;

 private:
  // The end of a block, and values that are defined there.
  struct Place {
    Block* block = nullptr;
    std::vector<Instr*> values;
  };
  struct Loop {
    std::vector<Place> breaks, continues;
  };

  Instr* any() {
    if (at_.values.empty()) return graph.constant(Rep::Int, 0);
    return at_.values[random_() % at_.values.size()];
  }

  Instr* define(Vector<Instr*>& list, Op op, std::span<Instr* const> inputs) {
    Instr* instr = list.emplace_back(graph.make(op, Rep::Int, inputs));
    instr->block = at_.block;
    at_.values.push_back(instr);
    return values.emplace_back(instr);
  }

  void end(Op op, std::initializer_list<Instr*> inputs) {
    at_.block->instrs.emplace_back(graph.make(op, Rep::None, inputs))->block = at_.block;
  }

  // Gives the other arm, whose block `resume` places.
  Place fork() {
    end(Op::Branch, {any(), any()});
    Place arms[] = {{graph.make_block(), at_.values}, {graph.make_block(), at_.values}};
    for (const Place& arm : arms) Graph::link(at_.block, arm.block);
    resume(arms[0]);
    return arms[1];
  }

  void resume(const Place& place) { graph.place((at_ = place).block); }

  // Gives an input for a phi from each.
  std::vector<Instr*> jump(const std::vector<Place>& sources, Block* target) {
    std::vector<Instr*> inputs;
    for (const Place& source : sources) {
      at_ = source;
      inputs.push_back(any());
      end(Op::Jump, {});
      Graph::link(at_.block, target);
    }
    return inputs;
  }

  Instr* join(const std::vector<Place>& sources, const std::vector<Instr*>& dominating) {
    Place joined{graph.make_block(), dominating};
    std::vector<Instr*> inputs = jump(sources, joined.block);
    resume(joined);
    return define(at_.block->phis, Op::Phi, inputs);
  }

  void conditional(int depth) {
    Place other = fork();
    statements(depth);
    Place first = at_;
    resume(other);
    statements(depth);
    join({first, at_}, other.values);
  }

  void leave_early() {
    Place other = fork();
    if (loops_.empty() || random_() % 4 == 0) {
      end(Op::Return, {any()});
    } else {
      Loop& loop = loops_[random_() % loops_.size()];
      (random_() % 2 ? loop.breaks : loop.continues).push_back(at_);
    }
    resume(other);
  }

  void loop(int depth) {
    Instr* phi = join({at_}, at_.values);
    Place header = at_;
    Place other = fork();
    loops_.push_back({.breaks = {at_}, .continues = {}});
    resume(other);
    statements(depth);
    Loop finished = loops_.back();
    loops_.pop_back();
    finished.continues.push_back(at_);
    // A latch of its own comes after every block of the body.
    if (random_() % 2) {
      join(finished.continues, header.values);
      finished.continues = {at_};
    }
    std::vector<Instr*> inputs = jump(finished.continues, header.block);
    inputs.insert(inputs.begin(), phi->inputs[0]);
    phi->inputs = arena.copy<Instr*>(inputs);
    join(finished.breaks, header.values);
  }

  void statements(int depth) {
    for (auto count = 1 + random_() % 3; count > 0; count--) {
      define(at_.block->instrs, Op::Add, std::array{any(), any()});
      switch (depth ? random_() % 4 : 3) {
        case 0: conditional(depth - 1); break;
        case 1: loop(depth - 1); break;
        case 2: leave_early(); break;
        default: break;
      }
    }
  }

  std::mt19937 random_;
  Place at_;
  std::vector<Loop> loops_;
};

std::set<const Block*> reachable(const Block* start, const Block* avoided) {
  std::set<const Block*> seen;
  for (std::vector<const Block*> work{start}; !work.empty();) {
    const Block* block = work.back();
    work.pop_back();
    if (block == avoided || !seen.insert(block).second) continue;
    for (const Block* next : block->successors()) work.push_back(next);
  }
  return seen;
}

// Whether the block needs the value after the instruction at `position`, for itself or for a phi.
bool uses(const Block* block, int position, const Instr* value) {
  for (const Instr* instr : std::span(block->instrs).subspan(position + 1)) {
    if (std::ranges::count(instr->inputs, value)) return true;
  }
  for (const Block* next : block->successors()) {
    for (const Instr* phi : next->phis) {
      if (phi->inputs[next->predecessor_index(block)] == value) return true;
    }
  }
  return false;
}

// The blocks from whose start a path reaches a use before the definition.
std::set<const Block*> live_range(const Graph& graph, const Instr* value) {
  std::set<const Block*> live;
  std::vector<const Block*> work;
  for (const Block* block : graph.blocks) {
    if (uses(block, -1, value)) work.push_back(block);
  }
  while (!work.empty()) {
    const Block* block = work.back();
    work.pop_back();
    if (block == value->block || !live.insert(block).second) continue;
    work.insert(work.end(), block->predecessors.begin(), block->predecessors.end());
  }
  return live;
}

TEST_CASE("analysis: random graphs are valid, and survive a round trip as text") {
  for (int seed = 0; seed < kGraphs; seed++) {
    CAPTURE(seed);
    Program program(seed);
    REQUIRE(verify(program.graph) == "");
    REQUIRE(print(Parsed(print(program.graph)).graph) == print(program.graph));
  }
}

TEST_CASE("analysis: a block dominates those that cannot be reached without it") {
  for (int seed = 0; seed < kGraphs; seed++) {
    CAPTURE(seed);
    Program program(seed);
    Dominators dominators(program.graph);
    for (const Block* above : program.graph.blocks) {
      std::set<const Block*> others = reachable(program.graph.blocks[0], above);
      REQUIRE(std::ranges::all_of(program.graph.blocks, [&](const Block* below) {
        return dominators.dominates(above, below) != others.contains(below);
      }));
    }
  }
}

TEST_CASE("analysis: a value is live where a path leads to a use") {
  for (int seed = 0; seed < kGraphs; seed++) {
    CAPTURE(seed);
    Program program(seed);
    Liveness liveness(program.graph);
    std::vector<std::set<const Block*>> ranges;
    for (const Instr* value : program.values) ranges.push_back(live_range(program.graph, value));

    for (Block* block : program.graph.blocks) {
      CAPTURE(block->index);
      liveness.enter(block);
      for (size_t i = 0; i < ranges.size(); i++) {
        const Instr* value = program.values[i];
        auto live_in = [&](const Block* at) { return ranges[i].contains(at); };
        bool live_out = std::ranges::any_of(block->successors(), live_in);
        REQUIRE(std::ranges::count(liveness.live_in(block), value) == live_in(block));
        for (int position = -1; position + 1 < std::ssize(block->instrs); position++) {
          REQUIRE(liveness.live_after(value, position) ==
                  (live_out || uses(block, position, value)));
        }
      }
    }
  }
}

}  // namespace
}  // namespace ktjit::test
