// Loops that map buffers to buffers. Vector code that could exit would need a state for every
// lane. So a Stream goes in front of the loop instead, runs whole vectors of iterations for as long
// as nothing is in doubt, and leaves the rest to the loop: the tail, the element that raises, the
// signal that has come.
//
// Within the body, a value is one of three things:
//   invariant   computed once, before the Stream
//   counting    one more in each iteration, so that a test of it only bounds their number
//   a vector    where both arms of a branch are computed, and masks choose between them
// An object can only be one of a few invariant ones, and its vector holds their numbers.
#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "jit/ir/analysis.h"
#include "jit/passes/lanes.h"
#include "jit/passes/passes.h"
#include "jit/passes/preheader.h"
#include "jit/passes/reductions.h"

namespace ktjit::passes {
namespace {

using namespace ir;
using Kind = Kernel::Carried::Kind;

constexpr size_t kMaxInstructions = 400;
constexpr size_t kMaxAccesses = 32;
constexpr size_t kMaxPhis = 24;
constexpr int kCountBits = 40;
constexpr int kAnyBits = 63;

struct Value {
  Instr* invariant = nullptr;
  Instr* start = nullptr;  // it counts from `start` plus `offset`
  int offset = 0;
  Instr* vector = nullptr;
};

struct Access {
  Instr* step;  // null for an element that is the same in every iteration
  Instr* address;
  int offset;  // bytes
  Width width;
  bool stores = false;
  uint64_t follows = 0;  // the stores that may come before it in an iteration, by their numbers

  int size() const { return 1 << log2_size(width); }
};

// The iterations that come along one edge, and what they have stored, by the number of the access.
struct Flow {
  struct Stored {
    Instr* value;
    Instr* mask;
  };
  const Block* from;
  Instr* mask;
  std::map<size_t, Stored> stored;
};

class Plan {
 public:
  // Invariant ints are taken to fit in `assumed_bits`, which may allow for narrower lanes.
  Plan(Graph& graph, const Instr* landmark, const StreamRules& rules, int assumed_bits)
      : graph_(graph),
        header_(landmark->block),
        rules_(rules),
        assumed_bits_(assumed_bits),
        before_(graph, landmark),
        lanes_(graph),
        count_(before_.integer(int64_t{1} << kCountBits)) {
    is_possible_ = follow_body() && carry();
    if (is_possible_) schedule();
  }

  bool is_possible() const { return is_possible_; }
  int lane_size() const { return lane_size_; }

  void commit() {
    for (size_t i = 0; i < accesses_.size(); i++) {
      for (size_t j = 0; accesses_[i].stores && j < accesses_.size(); j++) {
        if (j != i && !(accesses_[j].stores && j < i)) keep_apart(accesses_[i], accesses_[j]);
      }
    }
    words_[0] = before_.choose(holds_, count_, before_.integer(0));
    Instr* stream = graph_.make(Op::Stream, Rep::Int, words_);
    stream->heap = heap::kBuffers;
    stream->range = {0, int64_t{1} << kCountBits};
    stream->imm = reinterpret_cast<int64_t>(graph_.arena.make<Kernel>(
        Kernel{rules_.vectors, lane_size_, graph_.arena.copy<Instr*>(steps_),
               graph_.arena.copy<Kernel::Carried>(carried_)}));
    advance_phis(before_.emit(stream));
    before_.commit();
  }

 private:
  // What becomes of one of the header's phis.
  struct Result {
    Instr* phi;
    Instr* entry;
    Value next = {};
    Reduction reduction{Kind::Last};
    int64_t replacement = 0;  // the number of the one object that may take its place
    int output = -1;
  };

  // Values

  Value value_of(Instr* instr) const {
    auto known = values_.find(instr);
    return known == values_.end() ? Value{instr} : known->second;
  }

  int64_t word(Instr* scalar) {
    auto found = std::ranges::find(words_, scalar);
    if (found == words_.end()) found = words_.insert(found, scalar);
    return found - words_.begin();
  }

  void require(Instr* truth) { holds_ = before_.emit(Op::And, {holds_, truth}); }

  Instr* first_of(const Value& value) {
    return before_.emit(Op::Add, {value.start, before_.integer(value.offset)});
  }

  Instr* broadcast(Instr* scalar) {
    if (scalar->rep == Rep::Object) {
      auto same = [&](const Instr* other) {
        return other == scalar ||
               (other->op == Op::Known && scalar->op == Op::Known && other->imm == scalar->imm);
      };
      auto found = std::ranges::find_if(objects_, same);
      if (found == objects_.end()) found = objects_.insert(found, scalar);
      return lanes_.integer(found - objects_.begin() + 1);
    }
    if (scalar->is_const()) return scalar;
    Instr*& step = broadcasts_[scalar];
    if (step) return step;
    Range range = scalar->range;
    if (scalar->rep == Rep::Int && assumed_bits_ != kAnyBits) {
      int64_t bound = int64_t{1} << assumed_bits_;
      range = {std::clamp(range.low, -bound, bound - 1), std::clamp(range.high, -bound, bound - 1)};
    }
    return step = lanes_.source(Op::Param, scalar->rep, word(scalar), range);
  }

  Instr* vector_of(const Value& value) {
    if (value.invariant) return broadcast(value.invariant);
    if (!value.start) return value.vector;
    if (!position_) position_ = lanes_.source(Op::Phi, Rep::Int, 1, {0, int64_t{1} << kCountBits});
    Instr sum{.op = Op::Add};
    return lanes_.apply(&sum, position_, broadcast(first_of(value)));
  }

  Instr* vector_of(Instr* instr) { return vector_of(value_of(instr)); }

  // Tests

  // If the test is of a counter against an invariant, allows only the iterations that pass it.
  bool bound_count(Cond cond, bool outcome, Value left, Value right) {
    constexpr Cond kMirrored[] = {Cond::Eq, Cond::Ne, Cond::Gt, Cond::Ge, Cond::Lt, Cond::Le};
    constexpr Cond kNegation[] = {Cond::Ne, Cond::Eq, Cond::Ge, Cond::Gt, Cond::Le, Cond::Lt};
    if (cond == Cond::Below && (!outcome || !left.start)) return false;
    if (right.start) std::swap(left, right), cond = kMirrored[static_cast<int>(cond)];
    if (!left.start || !right.invariant) return false;
    if (!outcome) cond = kNegation[static_cast<int>(cond)];
    if (cond == Cond::Eq || cond == Cond::Ne) return false;
    Instr* first = first_of(left);
    require(before_.compare(cond, first, right.invariant));
    if (cond == Cond::Gt || cond == Cond::Ge) return true;
    // What wraps here is negative, and allows none.
    Instr* room = before_.emit(Op::Sub, {right.invariant, first});
    count_ = before_.choose(before_.compare(Cond::Lt, room, count_), room, count_);
    return true;
  }

  bool stop_where(Instr* mask) {
    if (!mask || Lanes::dependencies(mask)) return false;
    if (mask != lanes_.none()) roots_.push_back(graph_.make(Op::Guard, Rep::None, {mask}));
    return true;
  }

  Instr* mask_of(const Instr* test, bool outcome) {
    if (test->inputs[0]->rep == Rep::Object) return nullptr;
    Instr* mask =
        lanes_.compare(test->cond, vector_of(test->inputs[0]), vector_of(test->inputs[1]));
    return outcome ? mask : lanes_.invert(mask);
  }

  // For a Guard, or a Branch of which one arm leaves the loop.
  bool expect(const Instr* test, bool outcome, const Flow& flow) {
    return bound_count(test->cond, outcome, value_of(test->inputs[0]), value_of(test->inputs[1])) ||
           stop_where(lanes_.both(flow.mask, mask_of(test, !outcome)));
  }

  // Instructions

  Instr* hoist(const Instr* instr, std::span<Instr* const> inputs) {
    hoists_reads_ |=
        std::ranges::any_of(inputs, [](Instr* one) { return one->rep == Rep::Object; });
    return before_.hoist(instr, inputs);
  }

  bool follow_invariant(Instr* instr) {
    if ((!instr->is(kPure) && instr->op != Op::Known) || instr->is(kOwned)) return false;
    std::vector<Instr*> inputs;
    for (Instr* input : instr->inputs) inputs.push_back(value_of(input).invariant);
    values_[instr] = {hoist(instr, inputs)};
    hoists_reads_ |= instr->op == Op::Load || instr->op == Op::FloorDiv || instr->op == Op::Mod;
    if (!(instr->heap & heap::kBuffers)) return true;
    if (instr->op != Op::Load) return false;
    Instr* index = inputs.size() > 1 ? inputs[1] : before_.integer(0);
    accesses_.push_back({nullptr, element(inputs[0], index, instr), instr->offset, instr->width});
    return true;
  }

  Instr* element(Instr* base, Instr* index, const Instr* access) {
    Instr*& address = addresses_[{base, index, access->width}];
    if (address) return address;
    Instr* size = before_.integer(log2_size(access->width));
    return address = before_.emit(Op::Add, {base, before_.emit(Op::Shl, {index, size})});
  }

  bool follow_access(Instr* instr, Flow& flow) {
    bool stores = instr->op == Op::Store;
    auto place = instr->inputs.subspan(stores);
    if (place.size() < 2 || (stores ? instr->inputs[0] : instr)->rep == Rep::Object) return false;
    Value base = value_of(place[0]);
    Value index = value_of(place[1]);
    if (!base.invariant || !index.start || (stores && instr->heap != heap::kBuffers)) return false;
    Access access{nullptr, element(base.invariant, index.start, instr),
                  instr->offset + index.offset * (1 << log2_size(instr->width)), instr->width,
                  stores};
    auto known = std::ranges::find_if(accesses_, [&](const Access& other) {
      return other.step && other.address == access.address && other.offset == access.offset &&
             other.stores == stores && other.width == access.width && other.step->rep == instr->rep;
    });
    if (known == accesses_.end()) {
      Range range = instr->width == Width::Word ? Range{} : instr->range;
      access.step = lanes_.source(instr->op, instr->rep, word(access.address), range);
      access.step->offset = access.offset;
      access.step->width = access.width;
      known = accesses_.insert(known, access);
    }
    for (const auto& earlier : flow.stored) known->follows |= uint64_t{1} << earlier.first;
    if (stores) {
      flow.stored[known - accesses_.begin()] = {vector_of(instr->inputs[0]), lanes_.all()};
    } else {
      values_[instr] = {.vector = known->step};
    }
    return accesses_.size() <= kMaxAccesses;
  }

  // The sum or the difference of a counter and an invariant counts too.
  bool follow_counter(Instr* instr) {
    bool adds = instr->op == Op::Add || instr->op == Op::AddChecked;
    if (!adds && instr->op != Op::Sub && instr->op != Op::SubChecked) return false;
    Value counter = value_of(instr->inputs[0]);
    Value other = value_of(instr->inputs[1]);
    if (adds && other.start) std::swap(counter, other);
    if (!counter.start || !other.invariant || other.invariant->rep != Rep::Int) return false;
    if (other.invariant->is_const() && other.invariant->range.within(-4096, 4096)) {
      counter.offset += static_cast<int>(adds ? other.invariant->imm : -other.invariant->imm);
    } else {
      require_moderate(other.invariant);
      counter.start = before_.emit(adds ? Op::Add : Op::Sub, {counter.start, other.invariant});
    }
    values_[instr] = counter;
    return true;
  }

  // No sum of as many such values as a body has can overflow.
  void require_moderate(Instr* value) { require_within(value, {-(1LL << 52), 1LL << 52}); }

  void require_within(Instr* value, Range range) {
    require(before_.compare(Cond::Ge, value, before_.integer(range.low)));
    require(before_.compare(Cond::Le, value, before_.integer(range.high)));
  }

  // Applies a check or an unboxing to each of the objects that the vector may stand for.
  Instr* open(const Instr* instr, Instr* objects, Instr* raw) {
    if (!objects) return nullptr;
    if (objects->op == Op::Select) {
      if (++openings_ > kMaxInstructions) return nullptr;
      Instr* if_set = open(instr, objects->inputs[1], raw);
      return lanes_.select(objects->inputs[0], if_set, open(instr, objects->inputs[2], raw));
    }
    if (!objects->is_const()) return opened_.contains(objects) ? raw : nullptr;
    Instr* object = objects_[objects->imm - 1];
    bool lazy = instr->inputs.size() > 1;
    if (lazy && object->is_const(rules_.no_box)) return raw;
    std::vector<Instr*> inputs{object};
    if (lazy) inputs.push_back(graph_.constant(instr->rep, 0));
    Instr* content = hoist(instr, inputs);
    return instr->rep == Rep::None ? lanes_.none() : broadcast(content);
  }

  Result* result_of(const Instr* phi) {
    auto found = std::ranges::find(results_, phi, &Result::phi);
    return found == results_.end() ? nullptr : &*found;
  }

  bool follow_opening(Instr* instr) {
    Instr* objects = vector_of(instr->inputs[0]);
    bool lazy = instr->inputs.size() > 1;
    // A lazy number that the loop carries starts out with its true raw value.
    Result* box = result_of(instr->inputs[0]);
    if (Result* raw = lazy && box ? result_of(instr->inputs[1]) : nullptr) {
      if (opened_.insert(objects).second) raw->entry = hoist(instr, {{box->entry, raw->entry}});
    }
    Instr* content = open(instr, objects, lazy ? vector_of(instr->inputs[1]) : nullptr);
    values_[instr] = {.vector = content};
    return content;
  }

  bool follow(Instr* instr, Flow& flow) {
    auto is_invariant = [&](Instr* input) { return value_of(input).invariant; };
    switch (instr->op) {
      case Op::Landmark:
      case Op::Poll: return true;
      // The body takes no reference, so this gives up none.
      case Op::Release: return vector_of(instr->inputs[0]);
      default: break;
    }
    if (std::ranges::all_of(instr->inputs, is_invariant) && follow_invariant(instr)) return true;
    switch (instr->op) {
      case Op::Load:
      case Op::Store: return follow_access(instr, flow);
      case Op::Guard: return expect(instr, !instr->has(kNegated), flow);
      case Op::GuardType:
      case Op::UnboxInt:
      case Op::UnboxFloat:
      case Op::LazyFloat: return follow_opening(instr);
      default: break;
    }
    if (follow_counter(instr)) return true;
    std::array<Instr*, 3> in{};
    for (size_t i = 0; i < std::min(in.size(), instr->inputs.size()); i++) {
      bool compares_objects = instr->inputs[i]->rep == Rep::Object && instr->op != Op::Select;
      in[i] = compares_objects ? nullptr : vector_of(instr->inputs[i]);
    }
    Instr* step = instr->op == Op::Select
                      ? lanes_.select(lanes_.compare(Cond::Ne, in[0], lanes_.none()), in[1], in[2])
                      : lanes_.apply(instr, in[0], in[1]);
    values_[instr] = {.vector = step};
    if (instr->op == Op::Truncate) {
      return stop_where(lanes_.both(flow.mask, lanes_.is_too_large(in[0])));
    }
    return step || instr->is(kRemovable);
  }

  // Control

  Value merge_values(std::span<const Flow> flows, const Instr* phi) {
    auto input = [&](const Flow& flow) {
      return phi->inputs[phi->block->predecessor_index(flow.from)];
    };
    if (std::ranges::all_of(flows, [&](auto& flow) { return input(flow) == input(flows[0]); })) {
      return value_of(input(flows[0]));
    }
    Instr* merged = vector_of(input(flows.back()));
    for (size_t i = flows.size() - 1; i-- > 0;) {
      merged = lanes_.select(flows[i].mask, vector_of(input(flows[i])), merged);
    }
    return {.vector = merged};
  }

  Flow merge_flows(std::span<const Flow> flows) {
    Flow merged = flows.back();
    for (size_t i = flows.size() - 1; i-- > 0;) {
      const Flow& flow = flows[i];
      for (auto [access, stored] : flow.stored) {
        merged.stored.try_emplace(access, Flow::Stored{stored.value, lanes_.none()});
      }
      for (auto& [access, stored] : merged.stored) {
        auto here = flow.stored.find(access);
        Flow::Stored other =
            here == flow.stored.end() ? Flow::Stored{stored.value, lanes_.none()} : here->second;
        stored = {lanes_.select(flow.mask, other.value, stored.value),
                  lanes_.select(flow.mask, other.mask, stored.mask)};
      }
      merged.mask = lanes_.either(flow.mask, merged.mask);
    }
    return merged;
  }

  bool leave(const Block* block, Flow flow, std::span<Block* const> body) {
    const Instr* last = block->instrs.back();
    auto stays = [&](int arm) { return std::ranges::count(body, block->targets[arm]) > 0; };
    auto go = [&](int arm, Instr* mask) {
      flows_[block->targets[arm]].push_back({block, mask, flow.stored});
      return mask != nullptr;
    };
    if (last->op != Op::Branch) return last->op == Op::Jump && go(0, flow.mask);
    has_invariant_branch_ |=
        value_of(last->inputs[0]).invariant && value_of(last->inputs[1]).invariant;
    if (!stays(0) || !stays(1)) return expect(last, stays(0), flow) && go(stays(1), flow.mask);

    return go(0, lanes_.both(flow.mask, mask_of(last, true))) &&
           go(1, lanes_.both(flow.mask, mask_of(last, false)));
  }

  static bool counts(const Instr* phi) {
    return std::ranges::all_of(phi->inputs.subspan(1), [&](const Instr* next) {
      return (next->op == Op::Add || next->op == Op::AddChecked) && next->inputs[0] == phi &&
             next->inputs[1]->is_const(1);
    });
  }

  bool follow_body() {
    std::vector<Block*> body = loop_blocks(header_);
    std::ranges::sort(body, {}, &Block::index);
    size_t size = 0;
    for (const Block* block : body) size += block->instrs.size();
    if (size > kMaxInstructions || header_->phis.size() > kMaxPhis) return false;
    for (Instr* phi : header_->phis) {
      results_.push_back({phi, phi->inputs[0]});
      if (counts(phi)) {
        require_moderate(phi->inputs[0]);
        values_[phi] = {.start = phi->inputs[0]};
        continue;
      }
      Instr* step = lanes_.source(Op::Phi, phi->rep == Rep::Float ? Rep::Float : Rep::Int, 0, {});
      step->heap = uint64_t{1} << results_.size();
      values_[phi] = {.vector = step};
    }
    for (Block* block : body) {
      Flow flow{nullptr, lanes_.all()};
      if (block != header_) {
        if (block->is_loop_header()) return false;
        flow = merge_flows(flows_[block]);
        for (Instr* phi : block->phis) values_[phi] = merge_values(flows_[block], phi);
      }
      for (Instr* instr : std::span(block->instrs).first(block->instrs.size() - 1)) {
        if (!follow(instr, flow)) return false;
      }
      if (!leave(block, flow, body)) return false;
    }
    for (auto [access, stored] : merge_flows(flows_[header_]).stored) {
      if (!store(accesses_[access].step, stored)) return false;
    }
    // Such a branch may be all that makes a read safe.
    return !(has_invariant_branch_ && hoists_reads_) &&
           std::ranges::any_of(accesses_, &Access::step);
  }

  bool store(Instr* step, Flow::Stored stored) {
    if (!stored.value || !stored.mask) return false;
    if (Lanes::dependencies(stored.value) || Lanes::dependencies(stored.mask)) return false;
    bool whole = stored.mask == lanes_.all();
    // Writing back what was there could undo another process's write to shared memory.
    if (!whole && rules_.vectors == Vectors::Avx2 && step->width != Width::Word) return false;
    step->inputs = graph_.arena.copy<Instr*>({{stored.value, stored.mask}}).first(whole ? 1 : 2);
    stores_.push_back(step);
    return true;
  }

  // What the iterations hand on

  bool carry(Result& result, const Instr* test) {
    Instr* phi = values_[result.phi].vector;
    Instr* next = result.next.vector;
    if (!next) return false;
    Instr* first = lanes_.none();
    if (Lanes::dependencies(next) && result.phi->rep == Rep::Object) {
      std::optional<int64_t> replacement = replacement_of(phi, next, test);
      if (!replacement) return false;
      result.replacement = *replacement;
      result.reduction.kind = Kind::Or;
    } else if (Lanes::dependencies(next)) {
      std::optional<Reduction> reduction = reduction_of(phi, next);
      if (!reduction) return false;
      result.reduction = *reduction;
      if (reduction->test) first = lanes_.source(Op::Param, Rep::Int, word(result.entry), {});
      if (reduction->kind == Kind::Sum) {
        require_within(result.entry, {INT64_MIN / 2, INT64_MAX / 2});
        next = lanes_.within(next, 58);
      }
    } else {
      phi->range = next->range;
    }
    result.output = static_cast<int>(carried_.size());
    carried_.push_back({result.reduction.kind, phi, first, next});
    return true;
  }

  bool carry() {
    const Instr* test = nullptr;
    // An extreme comes before the box that is replaced along with it.
    for (bool objects : {false, true}) {
      for (Result& result : results_) {
        if ((result.phi->rep == Rep::Object) != objects) continue;
        result.next = counts(result.phi) ? Value{.start = result.entry, .offset = 1}
                                         : merge_values(flows_[header_], result.phi);
        if (result.next.invariant || result.next.start) continue;
        if (!carry(result, test)) return false;
        if (result.reduction.test) test = result.reduction.test;
      }
    }
    return true;
  }

  Instr* outcome(const Result& result, Instr* done, Instr* output) {
    if (result.next.invariant) return result.next.invariant;
    if (result.next.start) {
      Instr* last = before_.emit(Op::Sub, {done, before_.integer(1)});
      return before_.emit(Op::Add, {first_of(result.next), last});
    }
    if (result.phi->rep == Rep::Object) {
      Instr* object = result.entry;
      for (int64_t number = 1; number <= std::ssize(objects_); number++) {
        if (result.replacement ? number != result.replacement
                               : !result.next.vector->range.contains(number))
          continue;
        Instr* chosen = before_.compare(Cond::Eq, output, before_.integer(number));
        object = before_.choose(chosen, objects_[number - 1], object);
      }
      return object;
    }
    Kind kind = result.reduction.kind;
    if (kind == Kind::Last || result.reduction.test) return output;
    Op op = kind == Kind::Sum ? Op::Add : kind == Kind::Or ? Op::Or : Op::Xor;
    return before_.emit(Op::And, {before_.emit(op, {result.entry, output}),
                                  before_.integer(result.reduction.mask)});
  }

  void advance_phis(Instr* done) {
    std::vector<Instr*> outputs;
    for (const Kernel::Carried& one : carried_) {
      Instr* output = graph_.make(Op::Output, one.phi->rep);
      output->traits = 0;
      output->imm = std::ssize(outputs);
      outputs.push_back(before_.emit(output));
    }
    Instr* ran = before_.compare(Cond::Ne, done, before_.integer(0));
    for (const Result& result : results_) {
      Instr* after = outcome(result, done, result.output < 0 ? nullptr : outputs[result.output]);
      result.phi->inputs[0] = before_.choose(ran, after, result.entry);
    }
  }

  // The kernel

  void schedule(Instr* step) {
    if (!scheduled_.insert(step).second) return;
    for (Instr* input : step->inputs) schedule(input);
    steps_.push_back(step);
    if (step->op == Op::Param && step->rep == Rep::Int)
      require_within(words_[step->imm], step->range);
    int size = step->rep == Rep::Float                    ? 8
               : step->rep == Rep::None                   ? 0
               : step->range.within(INT16_MIN, INT16_MAX) ? 2
               : step->range.within(INT32_MIN, INT32_MAX) ? 4
                                                          : 8;
    if (step->op == Op::Load || step->op == Op::Store)
      size = std::max(size, 1 << log2_size(step->width));
    if (step->op == Op::Narrow) size = 8;
    lane_size_ = std::max(lane_size_, size);
  }

  void schedule() {
    for (Instr* guard : roots_) schedule(guard);
    for (const Kernel::Carried& one : carried_) {
      for (Instr* step : {one.phi, one.next}) schedule(step);
    }
    for (Instr* store : stores_) {
      for (Instr* input : store->inputs) schedule(input);
    }
    for (Instr* store : stores_) schedule(store);
  }

  // A vector's loads all come before its stores. That shows if the store is a little ahead of the
  // other access, or at the very place that the iteration goes on to read.
  void keep_apart(const Access& store, const Access& other) {
    auto integer = [&](int64_t value) { return before_.integer(value); };
    Instr* distance = store.address == other.address
                          ? integer(0)
                          : before_.emit(Op::Sub, {store.address, other.address});
    Instr* ahead = before_.emit(Op::Add, {distance, integer(store.offset - other.offset)});
    auto outside = [&](Instr* low, Instr* high) {
      require(before_.emit(
          Op::Or, {before_.compare(Cond::Le, ahead, low), before_.compare(Cond::Ge, ahead, high)}));
    };
    auto extent = [&](const Access& access, int sign) {
      if (!access.step) return integer(int64_t{sign} * access.size());
      return before_.emit(Op::Mul, {count_, integer(int64_t{sign} * access.size())});
    };
    if (!other.step || other.size() != store.size())
      return outside(extent(store, -1), extent(other, 1));
    bool follows = other.follows >> (&store - accesses_.data()) & 1;
    int64_t vector = static_cast<int64_t>(rules_.vectors) / lane_size_ * store.size();
    outside(integer(other.stores ? -vector : follows ? -store.size() : 0), integer(vector));
  }

  Graph& graph_;
  Block* header_;
  const StreamRules& rules_;
  int assumed_bits_;
  Preheader before_;
  Lanes lanes_;
  Instr* count_;                       // of the iterations that the Stream may run,
  Instr* holds_ = before_.integer(1);  // if all that it requires holds
  std::unordered_map<const Instr*, Value> values_;
  std::unordered_map<const Block*, std::vector<Flow>> flows_;
  std::unordered_map<const Instr*, Instr*> broadcasts_;
  std::map<std::tuple<Instr*, Instr*, Width>, Instr*> addresses_;
  std::unordered_set<const Instr*> opened_;
  std::unordered_set<const Instr*> scheduled_;
  std::vector<Instr*> words_{nullptr};
  std::vector<Instr*> objects_;
  std::vector<Access> accesses_;
  std::vector<Result> results_;
  std::vector<Instr*> roots_;
  std::vector<Instr*> stores_;
  std::vector<Instr*> steps_;
  std::vector<Kernel::Carried> carried_;
  Instr* position_ = nullptr;
  size_t openings_ = 0;
  int lane_size_ = 2;
  bool hoists_reads_ = false;
  bool has_invariant_branch_ = false;
  bool is_possible_ = false;
};

// Narrow lanes for small invariants come first, and wide ones take over if those are not small.
bool add_streams(Graph& graph, const Instr* landmark, const StreamRules& rules) {
  Plan general(graph, landmark, rules, kAnyBits);
  if (!general.is_possible()) return false;
  for (int bits : {14, 10}) {
    Plan narrow(graph, landmark, rules, bits);
    if (!narrow.is_possible() || narrow.lane_size() >= general.lane_size()) continue;
    narrow.commit();
    Plan rest(graph, landmark, rules, kAnyBits);
    if (rest.is_possible()) rest.commit();
    return true;
  }
  general.commit();
  return true;
}

}  // namespace

void form_streams(Graph& graph, const StreamRules& rules) {
  bool added = false;
  for (Block* block : graph.blocks) {
    const Instr* first = block->instrs[0];
    if (first->op != Op::Landmark || !block->is_loop_header()) continue;
    if (rules.vectors != Vectors::None) added |= add_streams(graph, first, rules);
  }
  if (added) reuse_values(graph);
}

}  // namespace ktjit::passes
