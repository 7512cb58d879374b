// A long `if`/`elif` or `match` over ints is a chain of tests with nothing between them. A table
// in front of it jumps to the one test that can succeed. Values only die along such a chain, so
// each test finds its registers as they are at the first.
#include <ranges>

#include "jit/x64/emitter.h"

namespace ktjit::x64 {
namespace {

constexpr size_t kLeastTests = 8;
constexpr int64_t kMostCases = 1024;

// Whether the instruction goes one way for a constant, and on along the chain for all else.
bool tests_case(const Instr* test, const Instr* subject) {
  if ((test->op != Op::Branch && test->op != Op::Guard) || test->inputs[0] != subject ||
      !test->inputs[1]->is_const() || !fits_32_bits(test->inputs[1])) {
    return false;
  }
  if (test->cond != ir::Cond::Eq && test->cond != ir::Cond::Ne) return false;
  return test->op == Op::Branch || (test->cond == ir::Cond::Ne) != test->has(ir::kNegated);
}

std::vector<const Instr*> chain_from(const Instr* first) {
  std::vector<const Instr*> chain;
  const Block* block = first->block;
  for (auto at = std::ranges::find(block->instrs, first);; ++at) {
    if ((*at)->op == Op::Known) continue;
    if (!tests_case(*at, first->inputs[0])) return chain;
    chain.push_back(*at);
    if ((*at)->op == Op::Guard) continue;
    block = block->targets[(*at)->cond == ir::Cond::Eq];
    at = block->instrs.begin() - 1;
  }
}

}  // namespace

void Emitter::jump_along_chain(Instr* test) {
  if (auto known = cases_.find(test); known != cases_.end()) return void(a.bind(known->second));
  Instr* subject = test->inputs[0];
  if (subject->rep != Rep::Int || target_.spill_everything || !tests_case(test, subject)) return;
  std::vector<const Instr*> chain = chain_from(test);
  auto constant = [](const Instr* one) { return one->inputs[1]->imm; };
  auto [least, most] = std::ranges::minmax(chain | std::views::transform(constant));
  if (chain.size() < kLeastTests || most - least >= kMostCases) return;

  for (const Instr* one : chain) cases_[one] = a.newLabel();
  std::vector<Label> labels(most - least + 1, cases_[chain.back()]);
  for (const Instr* one : chain | std::views::reverse) labels[constant(one) - least] = cases_[one];
  Label table = a.newLabel();
  a.mov(rax, registers_.use(subject));
  a.sub(rax, least);
  a.cmp(rax, most - least);
  a.ja(cases_[chain.back()]);
  a.lea(r11, ptr(table));
  a.movsxd(rax, dword_ptr(r11, rax, 2));
  a.add(rax, r11);
  a.jmp(rax);
  a.bind(cases_[test]);
  Assembly::Cold cold(a, table);
  for (const Label& label : labels) a.embedLabelDelta(label, table, 4);
}

}  // namespace ktjit::x64
