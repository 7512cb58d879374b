// Interprets bytecode abstractly and emits IR as it goes. This class has what every family of
// instructions needs; the families themselves are functions that take it (see lowering.h).
//
// An instruction leaves its operands on the stack while it emits guards, so that an exit can run it
// again in the interpreter. Once it has had an effect, it calls `finish`.
#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "cpython/layout.h"
#include "jit/frontend/build.h"
#include "jit/frontend/builder/helper.h"
#include "jit/frontend/builder/value.h"
#include "jit/limits.h"

namespace ktjit::frontend {

using cpython::as;
using cpython::as_object;
using cpython::found;
using cpython::Instruction;
using cpython::layout;
using cpython::Opcode;
using ir::Cond;
using ir::Op;
using ir::Reason;
using ir::Rep;
using jit::Unit;
namespace heap = ir::heap;

using Values = std::span<Value* const>;

enum class Consumer : uint8_t { Sum, Min, Max, Any, All, List, Set };

// A generator that is being built together with its consumer (see fusion.cpp).
struct Fusion {
  // On the stack meanwhile: the result so far, a sum's rounding error, whether there was an item.
  static constexpr int kValues = 3;

  Unit& unit;
  Consumer consumer;
  PyTypeObject* items;  // if all that it has yielded had one class
  bool fills = false;   // the write at hand is to the consumer's own result
};

// The function being compiled, or one that is inlined into it.
struct Activation {
  Unit& unit;
  Activation* caller = nullptr;
  int depth = 0;
  size_t base = 0;  // the slot of its function
  ktree::Namespace* globals = nullptr;
  ktree::Namespace* builtins = nullptr;
  int index = 0;
  Fusion* fusion = nullptr;  // if it is a generator
  bool is_resumed = false;   // its frame is that of the generator in the slot before `base`
  // While it waits for a call:
  ir::Continuation continuation = ir::Continuation::Push;
  int operands = 0;
  std::vector<std::vector<Path>> arrivals;  // by block
  std::vector<Path> returns;

  const Instruction& instruction() const { return unit.bytecode.instructions[index]; }
  size_t local(int number) const { return base + 1 + number; }
  size_t stack() const { return local(unit.bytecode.locals); }
};

// What one attempt at a graph has learned for the next.
struct Lessons {
  int attempt = 0;
  bool retry = false;
  bool boxed_result = false;
  // Back edges that did not fit their loop's header, by the loop's place in the graph.
  std::unordered_map<uint64_t, std::vector<Path>> misfits;
  uint32_t stamp = 0;
};

struct Address {
  Instr* base;
  int offset = 0;
  ir::Heap heap = 0;
  Instr* index = nullptr;
  ir::Width width = ir::Width::Word;
  bool is_shared = false;  // a C thread or another process may write it, so no load is reused
};

// Where the interpreter goes on after a release, if that has to exit.
struct Sequel {
  int next = 0;
  Value* result = nullptr;  // of the outermost function, which has returned
  const Activation* blame = nullptr;
  bool synced = false;  // every frame is pushed, and holds its locals
};

class Builder {
 public:
  Builder(Arena& arena, jit::Environment& environment, const Request& request,
          Assumptions& assumptions, Lessons& lessons);
  // builder.cpp: the walk over blocks and loops
  ir::Graph* run();
  void run(Activation& activation);
  // The two halves of that, for an activation with several ways in.
  void start_at(int index);
  void run_arrivals(Activation& activation);
  void lower_through(int last);
  void go_to(int index);
  void go_to(Path path, int index);
  void poll_back_edge();
  // Marks what follows as one of several copies of the same code.
  uint64_t enter_context(uint64_t tag);
  bool has_room() const { return graph.value_count() < request.room; }
  void give_up() { failed_ = true, abandon_path(); }

  // The instruction at hand
  const Instruction& at() const { return frame->instruction(); }
  const jit::Site& site() const { return frame->unit.sites[frame->index]; }
  const ktree::TypeSet& seen(int operand) const {
    return frame->unit.operands[site().operands][operand];
  }
  const ktree::Few<jit::Target>& targets() const { return frame->unit.targets[site().targets]; }
  // Zero is the top.
  Value* top(int below = 0) const { return path.slots[path.slots.size() - 1 - below].value; }
  Value* operand(int index) const { return top(at().reads - 1 - index); }
  // Gives the value that was there.
  Value* replace_operand(int index, Value* value) {
    changed();
    return std::exchange(path.slots[path.slots.size() - at().reads + index], {value}).value;
  }
  void push(Value* value) { path.slots.push_back({value}), changed(); }
  Value* pop();
  std::vector<Value*> pop(int count);
  void changed() { before_ = nullptr; }
  bool alive() const { return path.block != nowhere_; }

  // emit.cpp: instructions
  Instr* emit(Instr* instr);
  Instr* emit(Op op, Rep rep, std::initializer_list<Instr*> inputs) {
    return emit(graph.make(op, rep, inputs));
  }
  Instr* integer(int64_t value) { return graph.constant(Rep::Int, value); }
  Instr* address(const void* pointer) { return integer(reinterpret_cast<int64_t>(pointer)); }
  Instr* real(double value) { return graph.constant(Rep::Float, std::bit_cast<int64_t>(value)); }
  Instr* immortal(PyObject* object);
  Instr* null() { return graph.constant(Rep::Object, 0); }
  Instr* arithmetic(Op op, Instr* left, Instr* right);
  Instr* compare(Cond cond, Instr* left, Instr* right);
  Instr* negate(Instr* truth);
  Instr* narrow(Instr* value, ir::Range range);
  Instr* load(Rep rep, const Address& address);
  void store(const Address& address, Instr* value);
  Instr* access(Op op, Rep rep, std::initializer_list<Instr*> operands, const Address& address);
  Instr* call(const ir::Helper& helper, std::span<Instr* const> arguments);
  Instr* call(const ir::Helper& helper, std::initializer_list<Instr*> arguments) {
    return call(helper, std::span(arguments.begin(), arguments.size()));
  }
  // Unless a state is given, these exit to before the instruction at hand.
  Instr* exiting(Instr* instr, Reason reason, ir::State* state = nullptr);
  void guard(Cond cond, Instr* left, Instr* right, Reason reason = Reason::Case);
  void guard_that(Instr* truth, Reason reason = Reason::Case, ir::State* state = nullptr);
  void guard_within(Instr*& value, int64_t low, int64_t high);
  void exit(Reason reason, ir::State* state = nullptr);
  // Goes on where `truth` holds, and gives the path on which it does not. Either may be dead.
  Path fork(Instr* truth);
  Path fork(Instr* branch, bool goes_on_first);
  void resume_path(Path other);
  Path take_path();
  bool is_alive(const Path& other) const { return other.block != nowhere_; }
  Path dead_path() const { return {nowhere_, {}, 0}; }
  // Builds the rest of the instruction once where `truth` holds and once where it does not.
  template <class Then, class Else>
  void either(Instr* truth, Then&& then, Else&& otherwise) {
    Path other = fork(truth);
    if (alive()) then();
    std::vector<Path> ends{take_path()};
    resume_path(std::move(other));
    if (alive()) otherwise();
    ends.push_back(take_path());
    merge(ends);
  }
  void abandon_path() { path.block = nowhere_; }

  // states.cpp
  ir::State* before();
  ir::State* state(ir::State::Mode mode, const Sequel& sequel, Values doomed = {});
  Path copy(const Path& source);
  // Goes on with a copy of the path that has these values pushed. Its exits are those of the path
  // as it was, whose values are still good once the digression has ended.
  Path digress(Values extra);
  void end_digression(Path original);
  // The same, for a path that goes on from the end.
  void start_rewinding();
  void stop_rewinding();
  uint32_t new_stamp() { return ++lessons.stamp; }
  void stamp_reachable(Value* value, uint32_t stamp);
  // From the first `slot_count` slots.
  bool is_reachable(Value* value, size_t slot_count);
  // Whether those slots reach the iterator, or a virtual iterator within it.
  bool shares_virtual(Value* iterator, size_t slot_count);
  bool reaches(Value* from, const Value* value);
  static size_t size_of(const Value* value);

  // values.cpp
  Value* object(Instr* instr, PyTypeObject* type = nullptr);
  Value* number(Instr* raw);
  Value* boolean(Instr* raw);
  // The code or an edge must keep it alive.
  Value* constant(PyObject* object);
  Value* absent() { return constant(cpython::absent()); }
  Value* virtual_object(const Shape& shape, Values fields);
  const Shape* intern(const Shape& shape);
  Instr* box(Value* value);
  Instr* raw_int(Value* value);
  Instr* raw_float(Value* value);  // of an int too
  // The class of the value if it is known, or if the profile has just one, which is then guarded.
  PyTypeObject* type_of(Value* value, int operand);
  PyTypeObject* expected_type(const Value* value, int operand);
  void guard_type(Value* value, PyTypeObject* type);
  void guard_same(Value* value, PyObject* object);
  void learn_type(Value* value, PyTypeObject* type);
  // Pops the instruction's operands, pushes its results, and releases the operands after `also`.
  void finish(std::initializer_list<Value*> results, Values also = {});
  void release(Values dropped, const Sequel& sequel);
  std::vector<Value*> dying(Values dropped, Value* spared = nullptr);

  // control.cpp. Pops the frame at a return, and gives its values in the order of their release.
  std::vector<Value*> leave_activation();

  // fusion.cpp. The generator turns out to have an effect, so the graph has to be built again.
  void stop_fusing();

  // knowledge.cpp. Each is false if the fact cannot be relied on.
  bool depend(ktree::Edge& edge);
  bool depend_on_class(PyTypeObject* type);
  bool depend_on_instances(PyTypeObject* type);
  bool depend_on_lookup(PyTypeObject* type, PyObject* name, bool whole_mro = false);
  bool depend_on_lookups(PyTypeObject* type, std::initializer_list<PyObject*> names);
  bool depend_on_unit(Unit& unit);

  // merge.cpp and loops.cpp
  void merge(std::vector<Path>& paths);
  struct Header {
    Path state;
    uint64_t key;
  };
  Header open_loop(const jit::Flow::Loop& loop);
  void close_loop(Header& header);

  // escapes.cpp
  // The frame keeps its locals until they are read, and gives up so much of its stack. The
  // cursors in that have been cleared.
  void take_up_frame(int depth, uint64_t cursors);
  void load_kept(const Activation& owner, int number);
  // Makes the frame hold its locals and its stack.
  void store_frame();
  Value* local(int number);
  void push_frames(int count);
  // The generator whose frame a resumed activation runs in.
  Instr* generator_of(const Activation& resumed) const {
    return path.slots[resumed.base - 1 - resumed.caller->instruction().cursor].value->object;
  }
  void store_slot(const Activation& owner, size_t slot);
  void set_position(const Activation& owner);
  void sync();
  Instr* escape(Instr* call);
  void drop(Values dropped);
  void check_error(Instr* result);
  void resume(Instr* result, int next, bool serves = false);
  void unwind();
  void give_locals();
  void pop_frame_loudly(Value* result);
  // Runs an instruction's generic form, up to the check for an error.
  Instr* call_generic(cpython::GenericForm form, bool takes_operands);
  void generic(cpython::GenericForm form = nullptr, bool takes_operands = false);
  // The generic form without an escape, for operands with which it runs no foreign code.
  Value* quietly(PyTypeObject* result, ir::Heap writes = 0);
  Value* call_quietly(const void* form, std::span<Instr* const> words, PyTypeObject* result,
                      ir::Heap writes);

  Arena& arena;
  ir::Graph& graph;
  jit::Environment& environment;
  ktree::Tree& tree;
  const Request& request;
  Assumptions& assumptions;
  Lessons& lessons;
  Activation* frame = nullptr;
  Fusion* fusion = nullptr;  // the innermost
  Path path;
  uint64_t context = 0;
  int horizon = 0;  // the last instruction that the path at hand is to be built through
  int escapes = 0;
  int unchecked_accesses = 0;  // through pointers, which have no length
  int inlined = 0;             // instructions, against the budget

 private:
  Instr* access_local(Op op, Instr* value, const Activation& owner, int number);
  void run_loop(int loop);
  void run_members(int loop);
  bool is_better_copied(const jit::Flow::Block& block, std::vector<Path>& paths);
  void run_block(int block);
  bool worth_peeling(const jit::Flow::Loop& loop) const;
  bool may_stream(const jit::Flow::Loop& loop) const;
  bool has_arrivals(int loop) const;
  int size_of(const jit::Flow::Loop& loop) const;
  void count_turns();

  struct PairHash {
    size_t operator()(std::pair<void*, void*> key) const {
      return reinterpret_cast<size_t>(key.first) * 31 + reinterpret_cast<size_t>(key.second);
    }
  };
  std::pmr::unordered_set<std::pair<void*, void*>, PairHash> lookups_;
  ir::Block* nowhere_;  // takes what is emitted on a dead path
  ir::State* before_ = nullptr;
  ir::State* rewind_ = nullptr;  // where all exits go, within a digression
  int digressions_ = 0;
  std::vector<ir::Entry> entries_;
  std::vector<std::pair<Instr*, int>> back_edges_;  // the outermost function's polls and targets
  int peeling_ = 0;
  int copies_ = 0;  // how many enclosing regions are being built for a second time
  bool failed_ = false;
};

}  // namespace ktjit::frontend
