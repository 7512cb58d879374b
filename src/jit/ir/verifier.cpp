#include <vector>

#include "jit/ir/analysis.h"
#include "jit/ir/text.h"

namespace ktjit::ir {
namespace {

bool fits(char letter, Rep rep) {
  switch (letter) {
    case 'o':
    case 'O': return rep == Rep::Object;
    case 'i': return rep == Rep::Int;
    case 'f': return rep == Rep::Float;
    case 'w': return rep == Rep::Object || rep == Rep::Int;
    case 'x': return rep != Rep::None;
    case '-': return rep == Rep::None;
    default: return false;
  }
}

const char* check_signature(const Instr& instr) {
  const OpInfo& row = info(instr.op);
  size_t required = std::min(row.operands.find_first_of("?*"), row.operands.size());
  if (row.operands.ends_with('*') && required == row.operands.size() - 1) required--;
  if (instr.inputs.size() < required) return "too few operands";
  for (size_t i = 0; i < instr.inputs.size(); i++) {
    if (!fits(operand_letter(instr.op, i), instr.inputs[i]->rep)) return "an unfit operand";
    if (instr.op == Op::Phi && instr.inputs[i]->rep != instr.rep) return "an unfit operand";
  }
  if (instr.op == Op::Call) {
    if (!instr.helper || instr.helper->result != instr.rep) return "an unfit helper";
  } else if (!fits(row.result, instr.rep)) {
    return "an unfit result";
  }
  if (instr.is(kExits | kEscapes) != (instr.state != nullptr)) return "a missing or needless state";
  return nullptr;
}

const char* check_edges(const Block& block) {
  if (block.instrs.empty() || !block.instrs.back()->is(kTerminator)) return "no terminator";
  Op last = block.instrs.back()->op;
  size_t expected = last == Op::Jump ? 1 : last == Op::Branch || last == Op::BranchError ? 2 : 0;
  if (block.successors().size() != expected) return "the wrong number of successors";
  if (block.predecessors.empty() != (block.index == 0)) return "no way in";
  if (block.index && block.predecessors[0]->index >= block.index) return "no forward edge";
  for (const Block* successor : block.successors()) {
    if (successor->predecessor_index(&block) == successor->predecessors.size()) {
      return "a one-sided edge";
    }
    if (expected == 2 && successor->predecessors.size() > 1) return "a critical edge";
  }
  for (const Instr* phi : block.phis) {
    if (phi->inputs.size() != block.predecessors.size()) return "a phi that misses an edge";
  }
  return nullptr;
}

}  // namespace

std::string verify(Graph& graph) {
  auto fault = [](const Block* block, std::string_view who, std::string_view what) {
    return "b" + std::to_string(block->index) + ": " + std::string(who) + " has " +
           std::string(what);
  };
  for (const Block* block : graph.blocks) {
    if (const char* problem = check_edges(*block)) return fault(block, "the block", problem);
  }
  Dominators dominators(graph);
  std::vector<bool> defined(graph.value_count());
  auto available = [&](const Instr* value, const Block* at) {
    return value->is(kFloating) || (defined[value->id] && dominators.dominates(value->block, at));
  };
  for (Block* block : graph.blocks) {
    for (const Instr* phi : block->phis) {
      if (const char* problem = check_signature(*phi)) return fault(block, "Phi", problem);
      defined[phi->id] = true;
    }
    for (Instr* instr : block->instrs) {
      const char* problem = check_signature(*instr);
      instr->for_each_use([&](const Instr* value) {
        if (!available(value, block)) problem = "a use that its definition does not dominate";
      });
      if (instr->is(kTerminator) && instr != block->instrs.back()) problem = "code after it";
      if (instr->block != block) problem = "the wrong block";
      if (problem) return fault(block, info(instr->op).name, problem);
      defined[instr->id] = true;
    }
    for (const Block* successor : block->successors()) {
      for (const Instr* phi : successor->phis) {
        if (!available(phi->inputs[successor->predecessor_index(block)], block)) {
          return fault(successor, "Phi", "a use that its definition does not dominate");
        }
      }
    }
  }
  return {};
}

}  // namespace ktjit::ir
