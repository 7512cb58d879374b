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
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "jit/passes/passes.h"
#include "jit/passes/streams/lanes.h"
#include "jit/passes/streams/preheader.h"
#include "jit/passes/streams/reductions.h"

namespace ktjit::passes::streams {

using namespace ir;  // NOLINT(google-build-using-namespace)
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

// What becomes of one of the header's phis.
struct Result {
  Instr* phi;
  Instr* entry;
  Value next = {};
  Reduction reduction{Kind::Last};
  int64_t replacement = 0;  // the number of the one object that may take its place
  int output = -1;
};

class Plan {
 public:
  // Invariant ints are taken to fit in `assumed_bits`, which may allow for narrower lanes.
  Plan(Graph& graph, const Instr* landmark, const StreamRules& rules, int assumed_bits);

  bool is_possible() const { return is_possible_; }
  int lane_size() const { return lane_size_; }
  void commit();

 private:
  // values.cpp
  Value value_of(Instr* instr) const;
  int64_t word(Instr* scalar);
  void require(Instr* truth);
  void require_moderate(Instr* value);
  void require_within(Instr* value, Range range);
  Instr* first_of(const Value& value);
  Instr* broadcast(Instr* scalar);
  Instr* vector_of(const Value& value);
  Instr* vector_of(Instr* instr);
  Instr* hoist(const Instr* instr, std::span<Instr* const> inputs);
  Instr* open(const Instr* instr, Instr* objects, Instr* raw);
  Result* result_of(const Instr* phi);
  bool follow_opening(Instr* instr);

  // body.cpp
  bool bound_count(Cond cond, bool outcome, Value left, Value right);
  bool stop_where(Instr* mask);
  Instr* mask_of(const Instr* test, bool outcome);
  bool expect(const Instr* test, bool outcome, const Flow& flow);
  bool follow_invariant(Instr* instr);
  bool follow_counter(Instr* instr);
  bool follow(Instr* instr, Flow& flow);
  Value merge_values(std::span<const Flow> flows, const Instr* phi);
  Flow merge_flows(std::span<const Flow> flows);
  bool leave(const Block* block, Flow flow, std::span<Block* const> body);
  static bool counts(const Instr* phi);
  bool follow_body();

  // accesses.cpp
  Instr* element(Instr* base, Instr* index, const Instr* access);
  bool follow_access(Instr* instr, Flow& flow);
  bool store(Instr* step, Flow::Stored stored);
  void keep_apart(const Access& store, const Access& other);

  // carried.cpp
  bool carry(Result& result, const Instr* extreme);
  bool carry();
  Instr* outcome(const Result& result, Instr* done, Instr* output);
  void advance_phis(Instr* done);

  // streams.cpp
  void schedule(Instr* step);
  void schedule();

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
  uint64_t released_ = 0;  // the carried objects that the front end does not know to be harmless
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

}  // namespace ktjit::passes::streams
