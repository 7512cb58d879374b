#include "jit/flow.h"

#include <array>

namespace ktjit::jit {
namespace {

using cpython::Instruction;

class Analysis {
 public:
  explicit Analysis(const cpython::Bytecode& bytecode) : bytecode_(bytecode) {}

  std::optional<Flow> run() {
    split();
    order();
    if (!find_loops()) return std::nullopt;
    mark_handlers();
    return std::move(flow_);
  }

 private:
  // The handler comes first and the next block last, which puts that right after in the order.
  std::array<int, 3> successors(int block) const {
    int end = flow_.blocks[block].end;
    const Instruction& last = bytecode_.instructions[end - 1];
    auto at = [&](int index) { return index < 0 ? -1 : flow_.block_of[index]; };
    return {at(last.handler), at(last.target), at(last.falls_through() ? end : -1)};
  }

  void split() {
    const auto& code = bytecode_.instructions;
    std::vector<bool> starts(code.size() + 1);
    starts[0] = true;
    for (size_t i = 0; i < code.size(); i++) {
      if (code[i].target >= 0) starts[code[i].target] = true;
      if (code[i].handler >= 0) starts[code[i].handler] = true;
      if (i && code[i].handler != code[i - 1].handler) starts[i] = true;
      if (code[i].target >= 0 || !code[i].falls_through()) starts[i + 1] = true;
    }
    for (int i = 0; i < std::ssize(code); i++) {
      if (starts[i]) flow_.blocks.push_back({i, i});
      flow_.blocks.back().end++;
      flow_.block_of.push_back(static_cast<int>(flow_.blocks.size()) - 1);
    }
  }

  void order() {
    predecessors_.resize(flow_.blocks.size());
    rank_.assign(flow_.blocks.size(), -1);
    std::vector<std::pair<int, int>> stack{{0, 0}};
    rank_[0] = 0;
    while (!stack.empty()) {
      auto [block, edge] = stack.back();
      if (stack.back().second++ == 3) {
        order_.push_back(block);
        stack.pop_back();
      } else if (int next = successors(block)[edge]; next >= 0) {
        predecessors_[next].push_back(block);
        if (std::exchange(rank_[next], 0) < 0) stack.emplace_back(next, 0);
      }
    }
    std::ranges::reverse(order_);
    for (int i = 0; int block : order_) rank_[block] = i++;
  }

  void note_assignments(Flow::Loop& loop, const Flow::Block& block) const {
    for (int i = block.first; i < block.end; i++) {
      const Instruction& at = bytecode_.instructions[i];
      for (int local : {at.arg, int{at.second}}) {
        if (local >= 0 && at.assigns(local)) loop.assigns[local] = true;
      }
    }
  }

  bool add_loop(int header, std::vector<int>& work) {
    int index = static_cast<int>(flow_.loops.size());
    int parent = std::exchange(flow_.blocks[header].loop, index);
    flow_.loops[parent].members.push_back(~index);
    flow_.loops[parent].innermost = false;
    Flow::Loop& loop = flow_.loops.emplace_back(Flow::Loop{header, parent});
    loop.assigns.resize(bytecode_.locals);
    note_assignments(loop, flow_.blocks[header]);
    while (!work.empty()) {
      int block = work.back();
      work.pop_back();
      if (rank_[block] < rank_[header]) return false;
      if (std::exchange(flow_.blocks[block].loop, index) == index) continue;
      note_assignments(loop, flow_.blocks[block]);
      work.insert(work.end(), predecessors_[block].begin(), predecessors_[block].end());
    }
    return true;
  }

  bool find_loops() {
    flow_.loops.emplace_back();
    std::vector<int> latches;
    for (int block : order_) {
      for (int from : predecessors_[block]) {
        if (rank_[from] >= rank_[block]) latches.push_back(from);
      }
      if (!latches.empty() && !add_loop(block, latches)) return false;
      flow_.loops[flow_.blocks[block].loop].members.push_back(block);
    }
    return true;
  }

  void mark_handlers() {
    for (Flow::Block& block : flow_.blocks) block.in_handler = true;
    flow_.blocks[0].in_handler = false;
    for (int block : order_) {
      if (flow_.blocks[block].in_handler) continue;
      for (int next : {successors(block)[1], successors(block)[2]}) {
        if (next >= 0) flow_.blocks[next].in_handler = false;
      }
    }
  }

  const cpython::Bytecode& bytecode_;
  Flow flow_;
  std::vector<std::vector<int>> predecessors_;
  std::vector<int> order_;
  std::vector<int> rank_;
};

}  // namespace

std::optional<Flow> analyze_flow(const cpython::Bytecode& bytecode) {
  return Analysis(bytecode).run();
}

}  // namespace ktjit::jit
