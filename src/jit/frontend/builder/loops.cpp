// Fitting a back edge to its loop's header.
#include "jit/frontend/builder/builder.h"

namespace ktjit::frontend {
namespace {

// For this long, a number that would be boxed on every iteration is worth another attempt.
constexpr int kAttemptsForNumbers = 3;

class BackEdge {
 public:
  BackEdge(Builder& b, Path& header) : b_(b), header_(header) {}

  bool fit() {
    fits_ = b_.path.pushed <= header_.pushed;
    do {
      settled_ = true;
      stamp_ = b_.new_stamp();
      pairs_.clear();
      for (size_t i = 0; i < header_.slots.size(); i++) {
        pair(header_.slots[i].value, b_.path.slots[i].value);
        fits_ &= b_.path.slots[i].stored || !header_.slots[i].stored;
      }
    } while (!settled_);
    for (auto [expected, value] : pairs_) value->unchanged = true;
    for (auto [expected, value] : pairs_) {
      value->unchanged &= is_unchanged(expected, value);
      if (!expected->shape) fits_ &= connect(expected, value);
    }
    return fits_;
  }

  void close() {
    b_.push_frames(header_.pushed);
    for (auto [phi, input] : inputs_) {
      std::span<Instr*> inputs = b_.arena.array<Instr*>(phi->inputs.size() + 1);
      *std::ranges::copy(phi->inputs, inputs.begin()).out = input;
      phi->inputs = inputs;
    }
    b_.emit(Op::Jump, Rep::None, {});
    ir::Graph::link(b_.path.block, header_.block);
  }

 private:
  bool is_phi(const Instr* instr) const {
    return instr && instr->op == Op::Phi && instr->block == header_.block;
  }

  // A value may have gained a type or a raw form on the way without being another.
  bool is_unchanged(const Value* expected, const Value* value) const {
    if (expected->kept || value->kept) return expected->kept == value->kept;
    if (is_phi(expected->object) || is_phi(expected->raw) || expected->shape) return false;
    if (!expected->object && !expected->has_identity()) {
      return value->raw == expected->raw && value->type == expected->type;
    }
    return value->object == expected->object && (expected->object || value->raw == expected->raw);
  }

  bool must_box(const Value* expected, const Value* value) const {
    if (value->kept || value->has_object() || expected->kept || expected->shape) return false;
    if (value->shape) return true;
    if (!is_phi(expected->object)) return false;
    if (expected->lazy) {
      return !expected->type && (value->raw->rep != expected->raw->rep || !value->is_unmade());
    }
    return !value->is_unmade() || b_.lessons.attempt >= kAttemptsForNumbers;
  }

  void pair(Value* expected, Value* value) {
    if (expected->stamp == stamp_ && expected->twin == value) return;
    bool shared = value->stamp == stamp_ && value->is_unmade();
    if (shared || must_box(expected, value)) {
      b_.box(value);
      settled_ = false;
    }
    // One phi cannot take two values. An invariant can only be itself, which `connect` checks.
    if (expected->stamp == stamp_ &&
        (expected->is_unmade() || is_phi(expected->object) || is_phi(expected->raw))) {
      fits_ = false;
    }
    expected->stamp = value->stamp = stamp_;
    expected->twin = value;
    pairs_.emplace_back(expected, value);
    if (!expected->shape) return;
    if (value->shape != expected->shape || value->fields.size() != expected->fields.size()) {
      fits_ = false;
      return;
    }
    for (size_t i = 0; i < expected->fields.size() && value->shape; i++) {
      pair(expected->fields[i], value->fields[i]);
    }
  }

  bool connect(const Value* expected, const Value* value) {
    if (!is_phi(expected->object) && !is_phi(expected->raw)) return is_unchanged(expected, value);
    if (value->kept || (expected->type && value->type != expected->type) ||
        (value->maybe_absent && !expected->maybe_absent)) {
      return false;
    }
    if (expected->raw) {
      bool needed = expected->type || !value->has_object();
      if (needed && (!value->raw || (expected->type && !value->is_number()))) return false;
      Instr* raw = needed ? value->raw : b_.graph.constant(expected->raw->rep, 0);
      if (!raw->range.within(expected->raw->range.low, expected->raw->range.high)) return false;
      inputs_.emplace_back(expected->raw, raw);
    }
    if (!expected->object) return !value->object || !value->has_identity();
    if (!expected->lazy && !value->has_object()) return false;
    inputs_.emplace_back(expected->object,
                         value->object ? value->object : b_.immortal(cpython::no_box()));
    return true;
  }

  Builder& b_;
  Path& header_;
  std::vector<std::pair<Value*, Value*>> pairs_;
  std::vector<std::pair<Instr*, Instr*>> inputs_;
  uint32_t stamp_ = 0;
  bool settled_ = true;
  bool fits_ = true;
};

}  // namespace

void Builder::close_loop(Header& header) {
  BackEdge edge(*this, header.state);
  if (edge.fit()) {
    edge.close();
    abandon_path();
    return;
  }
  lessons.retry = true;
  lessons.misfits[header.key].push_back(take_path());
}

}  // namespace ktjit::frontend
