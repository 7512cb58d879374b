// Folding and ranges, against 128-bit arithmetic on random operands.
#include "jit/ir/fold.h"

#include <bit>
#include <cmath>
#include <optional>
#include <random>

#include "ir_text.h"

namespace ktjit::test {
namespace {

using namespace ir;
using Wide = __int128;

constexpr int kTrials = 5000;

// An instruction, and a value that it may have when the code runs.
struct Operand {
  Instr* instr;
  int64_t value;
};

struct Trial {
  explicit Trial(int seed) : random(seed) {}

  // Mostly at or beside a power of two, where the mistakes are.
  int64_t number() {
    uint64_t bits = random() % 4 ? (uint64_t{1} << random() % 64) + random() % 3 - 1 : random();
    if (random() % 3 == 0) bits = random() % 10;
    return static_cast<int64_t>(random() % 3 ? bits : -bits);
  }

  Operand operand(bool is_count = false) {
    int64_t points[3];
    for (int64_t& point : points) point = is_count ? number() & 63 : number();
    std::ranges::sort(points);
    int64_t value = points[random() % 3];
    if (random() % 3 == 0) return {graph.constant(Rep::Int, value), value};
    Instr* instr = graph.make(Op::Param, Rep::Int);
    if (random() % 8) instr->range = {points[0], points[2]};
    return {instr, value};
  }

  Instr* real(double value) { return graph.constant(Rep::Float, std::bit_cast<int64_t>(value)); }

  std::mt19937_64 random;
  Arena arena;
  Graph graph{arena};
};

Wide exactly(Op op, Wide a, Wide b) {
  auto modulo = [&] { return (a % b + b) % b; };
  switch (op) {
    case Op::Add:
    case Op::AddChecked: return a + b;
    case Op::Sub:
    case Op::SubChecked: return a - b;
    case Op::Mul:
    case Op::MulChecked: return a * b;
    case Op::Shl:
    case Op::ShlChecked: return a * (Wide{1} << b);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Sar: return a >> b;
    case Op::Shr: return static_cast<uint64_t>(a) >> b;
    case Op::FloorDiv: return (a - modulo()) / b;
    default: return modulo();
  }
}

// Nothing stands for an exit.
std::optional<int64_t> run(Op op, int64_t a, int64_t b) {
  Wide result = exactly(op, a, b);
  if (info(op).traits & kExits && result != static_cast<int64_t>(result)) return std::nullopt;
  return static_cast<int64_t>(result);
}

TEST_CASE("fold: an integer operation keeps its result and its exit, within its range") {
  for (Op op :
       {Op::Add, Op::Sub, Op::Mul, Op::And, Op::Or, Op::Xor, Op::Shl, Op::Sar, Op::Shr,
        Op::FloorDiv, Op::Mod, Op::AddChecked, Op::SubChecked, Op::MulChecked, Op::ShlChecked}) {
    bool shifts = op == Op::Shl || op == Op::Sar || op == Op::Shr || op == Op::ShlChecked;
    Trial trial(static_cast<int>(op));
    for (int i = 0; i < kTrials; i++) {
      Operand a = trial.operand();
      Operand b = trial.operand(shifts);
      if ((op == Op::FloorDiv || op == Op::Mod) && (b.value == 0 || b.value == -1)) continue;
      INFO(info(op).name, " ", a.value, " ", b.value);

      Instr* instr = trial.graph.make(op, Rep::Int, {a.instr, b.instr});
      Instr* folded = fold(trial.graph, instr);
      auto value = [&](const Instr* of) {
        return of->is_const() ? of->imm : of == a.instr ? a.value : b.value;
      };
      std::optional<int64_t> result =
          folded == instr ? run(instr->op, value(instr->inputs[0]), value(instr->inputs[1]))
                          : value(folded);
      REQUIRE(result == run(op, a.value, b.value));
      if (result) REQUIRE(folded->range.contains(*result));
    }
  }
}

TEST_CASE("fold: a comparison is decided only where every value agrees") {
  Trial trial(1);
  int decided = 0;
  for (int i = 0; i < kTrials; i++) {
    auto [left, a] = trial.operand();
    auto [right, b] = trial.operand();
    bool below = static_cast<uint64_t>(a) < static_cast<uint64_t>(b);
    const bool truths[] = {a == b, a != b, (a < b), a <= b, (a > b), a >= b, below};
    for (size_t cond = 0; cond < std::size(truths); cond++) {
      INFO(a, " ", kCondNames[cond], " ", b);
      std::optional<bool> outcome = decide(static_cast<Cond>(cond), left, right);
      REQUIRE(outcome.value_or(truths[cond]) == truths[cond]);
      decided += outcome.has_value();
    }
  }
  CHECK(decided > kTrials);
}

TEST_CASE("fold: a float division becomes a product only where no bit changes") {
  Trial trial(2);
  int products = 0;
  for (int i = 0; i < kTrials; i++) {
    double a = std::bit_cast<double>(trial.random());
    double b = std::ldexp(1 + i % 3, static_cast<int>(trial.random() % 2100) - 1076);
    Instr* unknown = trial.graph.make(Op::Param, Rep::Float);
    Instr* instr = trial.graph.make(Op::FDiv, Rep::Float, {unknown, trial.real(b)});
    if (fold(trial.graph, instr)->op != Op::FMul || std::isnan(a)) continue;
    products++;
    REQUIRE(trial.real(a * instr->inputs[1]->number()) == trial.real(a / b));
  }
  CHECK(products > kTrials / 2);
}

TEST_CASE("fold: a float may be a NaN or a negative zero") {
  Trial trial(3);
  Instr* unknown = trial.graph.make(Op::Param, Rep::Float);
  CHECK(!decide(Cond::Eq, unknown, unknown));
  CHECK(decide(Cond::Ne, trial.real(NAN), trial.real(NAN)) == true);
  CHECK(decide(Cond::Ge, trial.real(NAN), trial.real(NAN)) == false);
  CHECK(decide(Cond::Eq, trial.real(0.0), trial.real(-0.0)) == true);
  for (Op op : {Op::FAdd, Op::FMul}) {
    Instr* instr = trial.graph.make(op, Rep::Float, {unknown, trial.real(0)});
    CHECK(fold(trial.graph, instr) == instr);
  }
}

TEST_CASE("fold: operations get cheaper") {
  const std::pair<std::string, std::string> rows[] = {
      {"MulChecked v0 v0 { run | }", "Mul v0 v0 range=-1000,10000"},
      {"AddChecked #1 v0 { run | }", "Add v0 #1 range=-9,101"},
      {"FloorDiv v0 #8", "Sar v0 #3 range=-2,12"},
      {"Mod v0 #8", "And v0 #7 range=0,7"},
      {"Load v0 width=i8", "Load v0 width=i8 range=-128,127"},
  };
  auto fold_second = [](Graph& graph) { fold(graph, graph.blocks[0]->instrs[1]); };
  auto text = [](const std::string& operation) {
    return "b0:\n v0:i = Param range=-10,100\n v1:i = " + operation + "\n Return v1";
  };
  for (const auto& [before, after] : rows) check_pass(fold_second, text(before), text(after));
}

}  // namespace
}  // namespace ktjit::test
