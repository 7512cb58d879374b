#include "runtime/exits.h"

#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/generators.h"
#include "cpython/interpreter/unwinding.h"
#include "cpython/memory/memory.h"
#include "cpython/memory/pacing.h"
#include "cpython/objects/shapes.h"
#include "runtime/continuation.h"
#include "runtime/policy.h"

namespace ktjit::runtime {
namespace {

using namespace cpython;
using ir::Continuation;
using jit::ExitEntry;
using Mode = ir::State::Mode;

struct Image {
  ir::FrameState state;
  std::shared_ptr<jit::Unit> unit;
  bool pushed = false;
  size_t first = 0;  // of its function and slots, among the objects
};

// All that the exits of one chain of versions leave to be done.
struct Departure {
  std::vector<Image> frames;       // innermost first
  std::vector<PyObject*> objects;  // owned; null for a slot that its frame has kept
  std::vector<PyObject*> doomed;
  PyObject* result = nullptr;
  // Of the innermost version:
  Version* version = nullptr;
  jit::Exit* exit = nullptr;
  bool raised = false;
  bool callee_raised = false;
};

// No foreign code runs between an exit and the finishing of it, so one of these is enough.
Departure& pending = *new Departure;

// Makes the objects that an exit's entries stand for.
class Reader {
 public:
  Reader(const jit::Registers& registers, const jit::ExitTable& table, const jit::Exit& exit)
      : registers_(registers), table_(table), next_(table.entries.data() + exit.first_entry) {}

  int64_t word(const ExitEntry& entry) const {
    switch (entry.place) {
      case ExitEntry::Place::Register: return registers_.values[entry.where];
      case ExitEntry::Place::Constant: return table_.constants[entry.where];
      default:
        return *reinterpret_cast<int64_t*>(registers_.values[jit::Registers::kFramePointer] +
                                           entry.where);
    }
  }

  std::span<const ExitEntry> skip(size_t count) {
    return {std::exchange(next_, next_ + count), count};
  }

  PyObject* borrowed(const ExitEntry& entry) const {
    return reinterpret_cast<PyObject*>(word(entry));
  }

  // Null for a slot that is kept.
  PyObject* read() {
    using Kind = ir::Entry::Kind;
    if (kept_) return kept_--, nullptr;
    const ExitEntry& entry = *next_++;
    switch (entry.kind) {
      case Kind::Kept: return kept_ = entry.count - 1, nullptr;
      case Kind::Object: return borrowed(entry) ? Py_NewRef(borrowed(entry)) : absent();
      case Kind::Bool: return word(entry) ? Py_True : Py_False;
      case Kind::CachedInt: return box_int(word(entry));
      case Kind::Alias: return Py_NewRef(made_[entry.count]);
      default: break;
    }
    size_t number = made_.size();
    made_.push_back(nullptr);
    PyObject* object = entry.kind == Kind::Virtual ? read_virtual(entry) : read_number(entry);
    // A wide int or a range iterator uses up its fields, which a later alias may still name.
    if (!PyObject_IS_GC(object)) held_.push_back(Ref::borrow(object));
    return made_[number] = object;
  }

 private:
  PyObject* read_number(const ExitEntry& entry) {
    PyObject* box = entry.count ? read() : no_box();
    if (box != no_box()) return box;
    int64_t bits = word(entry);
    return entry.kind == ir::Entry::Kind::Int ? box_int(bits)
                                              : box_float(std::bit_cast<double>(bits));
  }

  PyObject* read_virtual(const ExitEntry& entry) {
    std::vector<PyObject*> fields(entry.count);
    for (PyObject*& field : fields) field = read();
    return build(*reinterpret_cast<const Shape*>(word(entry)), fields.data(), entry.count);
  }

  const jit::Registers& registers_;
  const jit::ExitTable& table_;
  const ExitEntry* next_;
  std::vector<PyObject*> made_;
  std::vector<Ref> held_;
  int kept_ = 0;
};

void write_down(Reader& reader, const jit::ExitTable& table, const jit::Exit& exit) {
  std::span<const ExitEntry> held = reader.skip(exit.held);
  size_t outermost = pending.frames.size();
  for (int i = 0; i < exit.frame_count; i++) {
    const ir::FrameState& state = table.frames[exit.first_frame + i];
    pending.frames.push_back({state, static_cast<jit::Unit*>(state.unit)->shared_from_this(),
                              i < exit.pushed, pending.objects.size()});
    for (int slot = 0; slot <= state.locals + state.stack; slot++) {
      pending.objects.push_back(reader.read());
    }
  }
  std::reverse(pending.frames.begin() + static_cast<ptrdiff_t>(outermost), pending.frames.end());
  if (!exit.frame_count) pending.result = reader.read();
  for (int i = 0; i < exit.doomed; i++) pending.doomed.push_back(reader.read());
  // The images have their own references now, so these free nothing but leaves.
  for (const ExitEntry& entry : held) Py_XDECREF(reader.borrowed(entry));
}

void disturb_at_random() {
  constexpr int kLongestRun = 200;
  if (x64::forced_exit_countdown > 0) return;
  x64::forced_exit_countdown = 1 + static_cast<int>(engine->random() % kLongestRun);
}

// An escape or a poll may have met nothing worse than work that can be done here, or can wait.
bool may_go_on(PyThreadState* thread, const Version& version, const jit::Exit& exit, bool& raised) {
  auto unchanged = [&] {
    return engine->reconcile(thread) && version.cell->expected == monitoring::idle_breaker(thread);
  };
  pace_collections(thread);
  if (exit.reason != ir::Reason::Escape) {
    Code& code = version.code;
    return !monitoring::has_work(thread) && (code.turns_left > 0 || code.trial.renew_turns(code));
  }
  if (exit.serves && monitoring::has_work(thread)) raised = !monitoring::serve(thread);
  return !raised && unchanged();
}

class Finisher {
 public:
  explicit Finisher(PyThreadState* thread) : thread_(thread), work_(std::exchange(pending, {})) {
    std::vector<PyObject*>& deferred = deferred_releases();
    work_.doomed.insert(work_.doomed.begin(), deferred.begin(), deferred.end());
    deferred.clear();
  }

  // Leaves the outermost frame current, unless there is none. False if an error leaves it.
  bool run(bool frame_existed) {
    jit::Exit exit = *work_.exit;
    build_frames(frame_existed, exit);
    engine->attempt([this] {
      learn_from_exit(*work_.version, *work_.exit, current_frame(thread_), work_.raised);
    });
    if (engine->settings.force_invalidation) invalidate_at_random(*work_.version);
    for (PyObject* object : work_.doomed) Py_DECREF(object);
    if (work_.frames.empty()) return true;
    bool ready = work_.raised || exit.mode == Mode::Raise
                     ? raise(work_.frames[0], work_.callee_raised)
                 : exit.frame_count ? go_on(work_.frames[0], exit.next)
                                    : receive(work_.frames[0], work_.result, {});
    for (size_t i = 1; i < work_.frames.size(); i++) {
      Ref callee = Ref::borrow(work_.frames[i].state.continuation == ir::Continuation::Operator
                                   ? function_of(current_frame(thread_))
                                   : nullptr);
      PyObject* result = interpret_frame(thread_, ready);
      ready = receive(work_.frames[i], result, std::move(callee));
    }
    return ready;
  }

  PyObject* finish_call() {
    bool ready = run(false);
    if (work_.frames.empty()) return work_.result;
    return interpret_frame(thread_, ready);
  }

 private:
  static const Instruction& instruction(const Image& image) {
    return image.unit->bytecode.instructions[image.state.index];
  }

  // The current frame is the caller's. It comes to stand where it awaits the new coroutine.
  void make_coroutine(Image& caller, const Image& callee, PyObject* function) {
    bool started = callee.state.index >= callee.unit->bytecode.first_traced;
    caller.state.continuation = started ? Continuation::Resume : Continuation::Push;
    if (!started) return;
    Frame* frame = current_frame(thread_);
    for (; caller.state.operands; caller.state.operands--) Py_DECREF(pop_value(frame));
    push_value(frame, new_generator(function, 0, nullptr, 0));
    const Bytecode& bytecode = caller.unit->bytecode;
    caller.state.index =
        static_cast<int>(bytecode.awaiting(caller.state.index) - bytecode.instructions.data());
    if (instruction(caller).cursor) push_value(frame, absent());
    set_position(frame, instruction(caller).offset);
  }

  void build_frames(bool frame_existed, const jit::Exit& exit) {
    auto pushed = std::ranges::count_if(work_.frames, &Image::pushed);
    for (size_t i = work_.frames.size(); i-- > 0;) {
      const Image& image = work_.frames[i];
      Image* caller = i + 1 < work_.frames.size() ? &work_.frames[i + 1] : nullptr;
      PyObject** objects = &work_.objects[image.first];
      Frame* frame = current_frame(thread_);
      for (auto above = --pushed; above > 0; above--) frame = previous_frame(frame);
      // A frame that compiled code pushed points at its function, and now comes to own it.
      if (caller && caller->state.continuation == Continuation::Await)
        make_coroutine(*caller, image, objects[0]);
      bool resumed = caller && caller->state.continuation == Continuation::Resume;
      if (!image.pushed && resumed)
        enter_generator(thread_, peek_slot(frame, depth(frame) - 1 - instruction(*caller).cursor));
      if (!image.pushed)
        frame =
            resumed ? current_frame(thread_) : push_frame(thread_, objects[0], image.unit->code);
      if (caller ? resumed : frame_existed) Py_DECREF(objects[0]);
      int slots = image.state.locals + image.state.stack;
      for (int slot = 0; slot < slots; slot++) {
        if (objects[slot + 1]) put_slot(frame, slot, objects[slot + 1]);
      }
      set_depth(frame, slots);
      if (!exit.synced) set_position(frame, instruction(image).offset);
    }
  }

  bool raise(const Image& image, bool in_callee) {
    return unwind(thread_, image.unit->bytecode, instruction(image), in_callee);
  }

  bool go_on(const Image& image, int next) {
    const Bytecode& bytecode = image.unit->bytecode;
    Frame* frame = current_frame(thread_);
    if (const Instruction& at = instruction(image);
        at.opcode == Opcode::ForIter && next == at.target) {
      if (PyObject* result = take_kept_result())
        push_value(frame, result), next = at.taking_result();
    }
    if (bytecode.instructions[next].is_implied) push_value(frame, absent()), next++;
    // Where a loop drops its iterator itself, the interpreter never runs that instruction.
    if (const Instruction& at = bytecode.instructions[next]; at.offset < at.start) {
      set_position(frame, at.offset);
      Py_DECREF(pop_value(frame));
      next++;
    }
    int start = bytecode.instructions[next].start;
    if (next <= bytecode.first_traced) engine->restarted = frame;
    set_position(frame, start);
    return monitoring::report_line(code_of(frame), instruction(image).offset, start) ||
           unwind(thread_, bytecode, bytecode.instructions[next]);
  }

  bool receive(const Image& image, PyObject* result, Ref callee) {
    int next = complete_call(current_frame(thread_), image.unit->bytecode, image.state, result,
                             callee.get());
    callee = {};
    if (next >= 0) return go_on(image, next);
    // A call comes to a generator or a special method by way of C code.
    Continuation how = image.state.continuation;
    bool is_indirect = how == Continuation::Resume || how == Continuation::Operator;
    return raise(image, !result && !(is_indirect && instruction(image).opcode == Opcode::Call));
  }

  PyThreadState* thread_;
  Departure work_;
};

}  // namespace

void* on_exit(jit::Registers* registers, jit::Cell* cell, uint32_t number) {
  auto& version = *static_cast<Version*>(cell->owner);
  jit::ExitTable& table = version.compiled.exits;
  jit::Exit& exit = table.exits[number];
  Reader reader(*registers, table, exit);
  bool raised = exit.result.place != ExitEntry::Place::None && !reader.word(exit.result);
  disturb_at_random();
  if (exit.resume && !raised && may_go_on(PyThreadState_GetUnchecked(), version, exit, raised)) {
    return const_cast<uint8_t*>(version.compiled.code.start) + exit.resume;
  }
  if (exit.reason != ir::Reason::Callee) {
    pending.version = &version;
    pending.exit = &exit;
    pending.raised = raised;
    version.exits++;
    engine->statistics.exits++;
  }
  write_down(reader, table, exit);
  cell->active -= version.compiled.assumptions.escapes;
  return nullptr;
}

PyObject* finish_call(PyThreadState* thread) { return Finisher(thread).finish_call(); }

bool finish_in_frame(PyThreadState* thread) { return Finisher(thread).run(true); }

PyObject* interpret_frame(PyThreadState* thread, bool ready) {
  if (ready) return evaluate(thread);
  pop_frame(thread);
  return nullptr;
}

PyObject* give_to_caller(PyThreadState* thread, PyObject* result) {
  // With a tool there, the caller exits at once.
  if (!result && !engine->reconcile(thread)) pending.callee_raised = true;
  return result;
}

}  // namespace ktjit::runtime
