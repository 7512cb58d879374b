// Counting every reference as the interpreter does would cost more than the work between the
// counts. This pass knows for each value, at each point, how many references compiled code really
// holds, and that is none for as long as nothing can free the object: it is borrowed from memory.
//
// - Before anything that may free objects, the borrowed values that are still needed become held.
// - During an escape the frames own their locals, so a value is held once for each slot it fills.
// - The front end marks where the interpreter drops a last reference, with Release or Drop. Only
//   there may an object with contents or a finalizer die. A held value that dies without a mark is
//   a leaf object, or is known to have another owner.
// - An exit lists what is held, and the runtime settles the difference.
#include <vector>

#include "jit/ir/analysis.h"
#include "jit/passes/passes.h"

namespace ktjit::passes {
namespace {

using namespace ir;

struct Holding {
  Instr* value = nullptr;
  int count = 0;
  // Where a borrowed value may be the box that a StoreNumber replaces.
  Heap source = heap::kAll;
};

class Counter {
 public:
  Counter(Graph& graph, CountingRules rules)
      : graph_(graph),
        rules_(rules),
        liveness_(graph),
        at_start_(graph.blocks.size()),
        at_end_(graph.blocks.size()),
        code_(graph.blocks.size()),
        held_in_loop_(graph.blocks.size()),
        holdings_(graph.value_count()),
        needs_(graph.value_count()) {}

  // A loop is first taken to borrow what comes in borrowed, and its back edge may disagree.
  void run() {
    do {
      settled_ = true;
      for (Block* block : graph_.blocks) visit(block);
    } while (!settled_);
    for (Block* block : graph_.blocks) {
      const std::vector<Instr*>& code = code_[block->index];
      block->instrs.assign(code.begin(), code.end());
    }
    for (auto [instr, held] : exits_) instr->held = held;
    for (auto [instr, held] : questions_) {
      instr->inputs = held;
      if (!held.empty()) continue;
      instr->replacement = graph_.constant(Rep::Int, 1);
      std::erase(instr->block->instrs, instr);
    }
    if (!questions_.empty()) graph_.apply_replacements();
  }

 private:
  struct Need {
    int slots = 0;
    int taken = 0;
    bool elsewhere = false;
  };

  Holding& holding(const Instr* value) { return holdings_[value->id]; }
  bool live_after(const Instr* value) const { return liveness_.live_after(value, position_); }

  Instr* counting(Op op, Instr* value, Block* block) {
    Instr* instr = graph_.make(op, Rep::None, {value});
    instr->block = block;
    return instr;
  }

  void set_count(Instr* value, int count) {
    int& held = holding(value).count;
    for (; held < count; held++) out_->push_back(counting(Op::IncRef, value, block_));
    for (; held > count; held--) out_->push_back(counting(Op::DecRef, value, block_));
  }

  void track(Instr* value, int count, Heap source) {
    holding(value) = {value, count, value->has(kNotNumber) ? 0 : source};
    tracked_.push_back(value);
  }

  void bury_dead() {
    std::erase_if(tracked_, [&](Instr* value) {
      if (live_after(value)) return false;
      set_count(value, 0);
      return true;
    });
  }

  void load(const std::vector<Holding>& holdings) {
    for (const Holding& entry : holdings) holding(entry.value) = entry;
  }

  // What each value at the start of `block` comes from, along the edge from `from`.
  static Instr* incoming(Instr* value, const Block* block, size_t edge) {
    return value->op == Op::Phi && value->block == block ? value->inputs[edge] : value;
  }

  // Makes the end of a predecessor hold what the start of `block` expects.
  void join(Block* block, size_t edge) {
    Block* from = block->predecessors[edge];
    load(at_end_[from->index]);
    for (const Holding& expected : at_start_[block->index]) {
      Instr* value = incoming(expected.value, block, edge);
      if (!value->counted()) continue;
      needs_[value->id].taken += expected.count;
      if (!expected.count && holding(value).count && !value->has(kStable)) {
        held_in_loop_[block->index].push_back(expected.value);
        settled_ = false;
      }
    }
    block_ = from;
    out_ = &code_[from->index];
    out_->pop_back();
    for (const Holding& entry : at_end_[from->index]) {
      set_count(entry.value, std::exchange(needs_[entry.value->id], {}).taken);
    }
    out_->push_back(from->instrs.back());
  }

  void merge(Block* block) {
    std::vector<Holding>& start = at_start_[block->index];
    start.clear();
    for (Instr* value : liveness_.live_in(block)) {
      if (value->counted()) start.push_back({value, 0, 0});
    }
    for (Instr* phi : block->phis) {
      if (phi->counted()) start.push_back({phi, 0, phi->has(kNotNumber) ? 0 : heap::kAll});
    }
    size_t forward = 0;
    for (; forward < block->predecessors.size(); forward++) {
      const Block* from = block->predecessors[forward];
      if (from->index >= block->index) break;
      load(at_end_[from->index]);
      for (Holding& entry : start) {
        const Instr* value = incoming(entry.value, block, forward);
        if (!value->counted()) continue;
        int count = holding(value).count;
        entry.count = std::max(entry.count, value == entry.value ? count : std::min(count, 1));
        if (value == entry.value) entry.source |= holding(value).source;
      }
    }
    for (Holding& entry : start) {
      const std::vector<Instr*>& held = held_in_loop_[block->index];
      if (!entry.count && std::ranges::find(held, entry.value) != held.end()) entry.count = 1;
    }
    for (size_t edge = 0; edge < forward; edge++) join(block, edge);
  }

  void enter(Block* block) {
    const std::vector<Holding>* start = &at_start_[block->index];
    if (block->predecessors.size() > 1 || !block->phis.empty()) {
      merge(block);
    } else if (!block->predecessors.empty()) {
      start = &at_end_[block->predecessors[0]->index];
    }
    block_ = block;
    out_ = &code_[block->index];
    out_->clear();
    load(*start);
    tracked_.clear();
    for (const Holding& entry : *start) tracked_.push_back(entry.value);
    if (block->predecessors.size() == 1) {
      const Block* from = block->predecessors[0];
      const Instr* branch = from->instrs.back();
      // A failed escape gave no object.
      if (branch->op == Op::BranchError && from->targets[0] == block) {
        holding(branch->inputs[0]).count = 0;
      }
    }
    liveness_.enter(block);
    position_ = -1;
    bury_dead();
  }

  void visit(Block* block) {
    if (block->index == 0) exits_.clear(), questions_.clear();
    enter(block);
    for (Instr* instr : block->instrs) {
      position_++;
      visit(instr);
      if (!instr->is(kTerminator)) bury_dead();
    }
    std::vector<Holding>& end = at_end_[block->index];
    end.clear();
    for (const Instr* value : tracked_) end.push_back(holding(value));
    Block* next = block->targets[0];
    if (next && next->index <= block->index) join(next, next->predecessor_index(block));
  }

  void note_operands(const Instr* instr) {
    for (size_t i = 0; i < instr->inputs.size(); i++) {
      if (!instr->inputs[i]->counted()) continue;
      Need& need = needs_[instr->inputs[i]->id];
      if (instr->takes(i)) {
        need.taken++;
      } else {
        need.elsewhere = true;
      }
    }
  }

  void note_state(const State& state) {
    for (const Entry& entry : state.entries) {
      if (!entry.value || !entry.value->counted()) continue;
      Need& need = needs_[entry.value->id];
      if (entry.local) {
        need.slots++;
      } else {
        need.elsewhere = true;
      }
    }
  }

  void prepare_escape(const Instr* instr) {
    note_operands(instr);
    note_state(*instr->state);
    for (Instr* value : tracked_) {
      Need need = std::exchange(needs_[value->id], {});
      bool own = need.slots ? need.elsewhere && !rules_.overwritten_locals_survive
                            : need.elsewhere || live_after(value);
      set_count(value, need.slots + need.taken + (own && !value->has(kStable)));
      holding(value).count -= need.taken;
    }
  }

  // Holds what `instr` takes over, and what it could free while that is still needed.
  void prepare(const Instr* instr) {
    bool frees = instr->is(kFrees);
    Heap replaces = instr->op == Op::StoreNumber ? instr->heap : 0;
    bool takes = false;
    for (size_t i = 0; i < instr->inputs.size(); i++) {
      takes |= instr->inputs[i]->counted() && instr->takes(i);
    }
    if (!frees && !replaces && !takes) return;
    note_operands(instr);
    if (frees && instr->state) note_state(*instr->state);
    for (Instr* value : tracked_) {
      Need need = std::exchange(needs_[value->id], {});
      Holding& entry = holding(value);
      bool at_risk = frees ? need.elsewhere || need.slots || live_after(value)
                           : (entry.source & replaces) && live_after(value);
      at_risk |= need.taken && !instr->is(kKeeps) && live_after(value);
      // What the tree or the code keeps alive can only die in an escape.
      bool safe = value->op == Op::Known || value->has(kStable);
      set_count(value, std::max(entry.count, need.taken + (at_risk && !safe)));
      entry.count -= need.taken;
      if (need.taken && entry.source) entry.source = heap::kAll;
    }
  }

  void record_exit(Instr* instr) {
    if (instr->state->synced) note_state(*instr->state);
    scratch_.clear();
    for (Instr* value : tracked_) {
      int count = holding(value).count - std::exchange(needs_[value->id], {}).slots;
      scratch_.insert(scratch_.end(), std::max(count, 0), value);
    }
    exits_.emplace_back(instr, graph_.arena.copy<Instr*>(scratch_));
  }

  void record_question(Instr* instr) {
    scratch_.clear();
    for (Instr* value : instr->inputs) {
      if (value->counted() && std::ranges::find(scratch_, value) == scratch_.end())
        scratch_.insert(scratch_.end(), holding(value).count, value);
    }
    questions_.emplace_back(instr, graph_.arena.copy<Instr*>(scratch_));
  }

  static bool mentions(const State* state, const Instr* value) {
    return state && std::ranges::find(state->entries, value, &Entry::value) != state->entries.end();
  }

  // Whether a Release or Drop gives up the last reference that compiled code holds.
  bool is_last(const Instr* release) {
    Instr* value = release->inputs[0];
    if (!value->counted() || !holding(value).count) return false;
    if (live_after(value) || mentions(release->state, value)) return false;
    bool outlives = release->op == Op::Release && value->op == Op::Known;
    set_count(value, outlives || value->has(kStable) ? 0 : 1);
    return holding(value).count;
  }

  void visit(Instr* instr) {
    Instr* first = instr->inputs.empty() ? nullptr : instr->inputs[0];
    if (instr->op == Op::Adopt) {
      if (!first->counted()) return;
      holding(first).count++;
      prepare(instr);
      return;
    }
    bool releases = instr->op == Op::Release || instr->op == Op::Drop;
    if (releases && !is_last(instr)) return;
    if (instr->op == Op::GuardType && instr->has(kNotNumber) && first->counted()) {
      holding(first).source = 0;
    }
    instr->is(kEscapes) ? prepare_escape(instr) : prepare(instr);
    if (releases) holding(first).count = 0;
    if (instr->op == Op::Return) {
      for (Instr* value : tracked_) set_count(value, 0);
    }
    if (instr->is(kExits)) record_exit(instr);
    if (instr->is(kAsksOfHeld)) record_question(instr);
    if (instr->op != Op::Give) out_->push_back(instr);
    if (instr->counted()) {
      bool from_memory = instr->op == Op::Load || instr->op == Op::StoreNumber;
      track(instr, instr->is(kOwned) && !instr->has(kStable),
            from_memory ? instr->heap : heap::kAll);
    }
  }

  Graph& graph_;
  CountingRules rules_;
  Liveness liveness_;
  std::vector<std::vector<Holding>> at_start_;
  std::vector<std::vector<Holding>> at_end_;
  std::vector<std::vector<Instr*>> code_;
  std::vector<std::vector<Instr*>> held_in_loop_;
  std::vector<std::pair<Instr*, std::span<Instr*>>> exits_;
  std::vector<std::pair<Instr*, std::span<Instr*>>> questions_;
  std::vector<Holding> holdings_;
  std::vector<Need> needs_;
  std::vector<Instr*> tracked_;
  std::vector<Instr*> scratch_;
  std::vector<Instr*>* out_ = nullptr;
  Block* block_ = nullptr;
  int position_ = -1;
  bool settled_ = true;
};

}  // namespace

void count_references(Graph& graph, CountingRules rules) { Counter(graph, rules).run(); }

}  // namespace ktjit::passes
