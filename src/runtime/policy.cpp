#include "runtime/policy.h"

#include <unistd.h>

#include <bit>

#include "cpython/interpreter/frame.h"
#include "jit/recorder.h"

namespace ktjit::runtime {
namespace {

using ir::Reason;
using Stage = Gate::Stage;

// These suit code that gains much. Most gains little, and `reluctance` multiplies them.
constexpr int kEventsBeforeRecord = 100;
constexpr int kCallsBeforeRecording = 250;
constexpr int kTurnsBeforeRecording = 150;
constexpr int kTurnsPerCall = 4;  // a loop's turns also bring its function's top closer to hot
constexpr int kTurnsOfLongLoop = 12;
constexpr int kArrivalsRecorded = 24;
constexpr int kRecordingBudget = 4000;
constexpr int kBudgetAfterExit = 2000;
constexpr int kBudgetPerCallee = 8;

constexpr int kHitsBeforeHot = 12;
constexpr int kSizeForOneRound = 150;  // instructions
// An exit that only more general code would avoid must also be frequent, or it is the cheaper of
// the two.
constexpr uint32_t kMicrosecondsPerHit = 100;
// In a large program no version runs that often, and an exit that goes on is worth avoiding.
constexpr int kRoundsOfLastingExit = 40;
constexpr int kMaxTrouble = 3;
constexpr int kRoundsBeforeRetracing = 2;
constexpr int kMostForRecord = 8;      // by which reluctance counts again, for cold code
constexpr int kVersionsPerStep = 100;  // of reluctance

uint32_t microseconds() {
  return static_cast<uint32_t>((Clock::now() - engine->started) / std::chrono::microseconds(1));
}

bool is_large_program() { return engine->statistics.compiled >= kVersionsPerStep; }

// Its time is spread over many functions, as in a driver of the standard library.
bool is_wide_program() {
  constexpr int kManyFunctions = 150;
  return is_large_program() || engine->statistics.lukewarm >= kManyFunctions;
}

// A large application has thousands of functions that run a few thousand times, which does not
// repay compiling them. So the more of the time goes into compiling, and the more has been
// compiled, the hotter code has to be.
int reluctance(cpython::Frame* frame) {
  using namespace std::chrono_literals;
  constexpr int kShare = 80;  // of the time, past which it grows
  constexpr int kVersionsForFree = 10;
  constexpr int kMostForTime = 32;
  constexpr int kMostSteps = 8;
  constexpr Clock::duration kTimePerStep = 50ms;  // which asks for 5,000 calls a second
  constexpr int kMostForThrift = 10;
  constexpr int kMostForMemory = 4000;
  constexpr int kWhileImporting = 128;
  constexpr int kLeastWhenWide = 4;
  constexpr Clock::duration kCostOfRecording = 150ns;  // an instruction
  if (cpython::is_importing(frame)) return kWhileImporting;
  // The verifier's time says nothing about the program.
  if (engine->settings.switches.verify) return 1;
  Clock::duration time = engine->time_used();
  Clock::duration allowed = 2ms + time / kShare;
  // The first compilations page the compiler in, and a small program should run alike each time.
  bool has_settled = engine->statistics.compiled + engine->statistics.declined >= kVersionsForFree;
  Clock::duration taken = engine->statistics.compiling;
  if (is_wide_program()) taken += engine->statistics.recorded * kCostOfRecording;
  double ratio = has_settled ? 1.0 * taken / allowed : 0;
  double steps = std::min<double>(1.0 * engine->statistics.compiled / kVersionsPerStep, kMostSteps);
  double reluctance = std::clamp<double>(ratio * ratio, 1, kMostForTime) * (1 + steps);
  if (is_wide_program()) reluctance = std::max<double>(reluctance, kLeastWhenWide);
  // What only starts a program must leave memory for what then keeps it busy.
  double spent = engine->memory_spent();
  reluctance *= 1 + kMostForThrift * std::min(spent * spent, 1.0);
  // In a long run, all code passes any fixed count. Once memory is spent, the rate decides.
  if (spent > 1)
    reluctance = std::max(reluctance, std::min<double>(time / kTimePerStep, kMostForMemory));
  return static_cast<int>(reluctance);
}

Census::Event event_of(bool is_jump, bool is_recursive) {
  using enum Census::Event;
  return is_jump ? Jump : is_recursive ? Recursion : Entry;
}

bool is_recursive(cpython::Frame* frame) {
  constexpr int kLongestCycle = 4;
  cpython::Frame* caller = frame;
  for (int i = 0; i < kLongestCycle && (caller = cpython::calling_frame(caller)); i++) {
    if (cpython::code_of(caller) == cpython::code_of(frame)) return true;
  }
  return false;
}

bool is_warm(PyCodeObject* code, cpython::Frame* frame, bool is_jump) {
  auto doublings = [](long count) { return std::bit_width(uint64_t(count / kEventsBeforeRecord)); };
  Cold cold = Engine::cold(code);
  long before = cold.count;
  // In other programs, code that has been kept waiting once is mostly what imports run.
  bool is_sampled = before >= (is_wide_program() ? Cold::kUnsampled : kEventsBeforeRecord);
  Census::Event event = event_of(is_jump, is_sampled && !is_jump && is_recursive(frame));
  long count = before + (is_sampled ? engine->census.weigh(frame, event, cold.visits) : 1);
  cold.count = static_cast<uint32_t>(std::min<long>(count, INT32_MAX));
  Engine::set_cold(code, cold);
  if (before == Cold::kUnsampled - 1 && !cpython::is_importing(frame))
    engine->statistics.lukewarm++;
  if (doublings(count) == doublings(before)) return false;
  // A record takes memory, so where few get hot, most of the wait comes before it.
  long wait = reluctance(frame);
  return count >= kEventsBeforeRecord * wait * std::min<long>(wait, kMostForRecord);
}

int weigh_arrival(Code& code, const Gate& gate, cpython::Frame* frame) {
  bool only_counts =
      frame && gate.stage == Stage::Counting && !code.is_recording() && !code.trial.is_running();
  if (!only_counts || !(is_wide_program() || gate.wait > 1)) return engine->census.keep_time(), 1;
  code.is_recursive = code.is_recursive || (!gate.is_loop && is_recursive(frame));
  return engine->census.weigh(frame, event_of(gate.is_loop, code.is_recursive), code.visits);
}

// An outer loop gets hot by the turns of those within. But its version has all the rest of the
// function too, so one that has been kept waiting needs turns of its own, and more in long code.
int progress_of_loop(const Code& code, const Gate& gate) {
  constexpr int kShortCode = 60;  // instructions
  if (gate.wait <= 2) return std::min(code.loop_turns, gate.count * 4);
  return std::min(code.loop_turns, gate.count) /
         std::clamp(static_cast<int>(code.sites.size()) / kShortCode, 1, 4);
}

bool is_hot(const Code& code, Gate& gate, cpython::Frame* frame) {
  int progress = gate.is_loop ? progress_of_loop(code, gate) : gate.count;
  if (progress < (gate.is_loop ? kTurnsBeforeRecording : kCallsBeforeRecording) * gate.wait)
    return false;
  if (gate.wait >= reluctance(frame ? frame : cpython::current_frame(PyThreadState_GetUnchecked())))
    return true;
  gate.wait *= 2;
  return false;
}

// In a large application, little that is far down or long gets inlined.
bool follows_into(const Code& caller, PyCodeObject* object, const Code* callee,
                  cpython::Frame* frame) {
  constexpr int kShortCode = 300;  // units
  if (callee && (callee->is_recording() || callee->traced >= kArrivalsRecorded / 8)) return false;
  bool is_near = caller.trace_depth < 2 && cpython::code_units(object) <= kShortCode;
  return is_near || engine->settings.eager || reluctance(frame) < 3;
}

// One trace can lead to hundreds of callees in a wide program.
bool is_traced_enough(Code& code, const Gate& gate) {
  constexpr int kCalls = 12;
  return code.is_recording() && code.trace_depth && !gate.is_loop &&
         gate.stage == Stage::Counting && ++code.traced_calls > kCalls && is_wide_program();
}

void note_turn(Code& code, int index) {
  bool goes_on = std::exchange(code.streak_index, index) == index && code.loop_turns;
  code.streak = goes_on ? code.streak + 1 : 0;
  if (code.streak == kTurnsOfLongLoop || engine->settings.eager)
    code.sites[index].facts |= jit::kLongLoop;
}

void start_recording(Code& code, cpython::Frame* frame, int budget) {
  engine->attempt([&] {
    if (jit::observe_namespaces(engine->tree(), code, frame)) code.body.discard_dependents();
    engine->record(code, budget);
  });
}

Version* compile_at(Code& code, int index) {
  if (!engine->is_drafting(code, index) && !engine->can_afford_compiling()) {
    code.gate(index).count = -kCallsBeforeRecording;
    return nullptr;
  }
  engine->stop_recording(code);
  int rounds = code.rounds;
  auto kind = index ? Version::Kind::InFrame : Version::Kind::Call;
  Version* version = nullptr;
  engine->attempt([&] { version = engine->compile(code, {code, kind, index}); });
  if (!version && code.rounds == rounds && !engine->is_drafting(code, index) &&
      !cpython::monitoring::others_listen_to(code.code)) {
    code.gate(index).stage = Stage::Declined;
  }
  return version;
}

// What a hot exit changes in the profile. False if no new version would do better.
bool generalize(const Version& version, Reason reason, jit::Unit& unit, jit::Site& site) {
  auto add = [&](jit::Fact fact) { return !(std::exchange(site.facts, site.facts | fact) & fact); };
  switch (reason) {
    case Reason::Loud: return add(jit::kLoud);
    case Reason::Frame: return add(jit::kFrameObject);
    case Reason::Escape: return add(jit::kRaised);
    case Reason::Early: return add(jit::kScalarLoop);
    case Reason::Stale: return true;
    case Reason::Unseen:
      if (++version.code.unseen_rounds > jit::kRoundsBeforeComplete) unit.complete = true;
      return true;
    default: return site.trouble < kMaxTrouble && ++site.trouble;
  }
}

}  // namespace

Code* warm_up(cpython::Frame* frame, bool is_entered) {
  PyCodeObject* object = cpython::code_of(frame);
  Code* code = Engine::find(object);
  // A trace goes on into the functions that it calls, so that they can be inlined.
  cpython::Frame* caller =
      is_entered && engine->is_recording_anything() ? cpython::calling_frame(frame) : nullptr;
  Code* calling = caller ? Engine::find(cpython::code_of(caller)) : nullptr;
  bool traced = calling && calling->is_recording() && follows_into(*calling, object, code, frame);
  if (!code && (traced || engine->settings.eager || is_warm(object, frame, !is_entered))) {
    engine->attempt([&] { code = engine->adopt(object, cpython::globals_of(frame)); });
  }
  if (code && traced) {
    code->traced++;
    code->traced_calls = 0;
    code->trace_depth = calling->trace_depth + 1;
    start_recording(*code, frame, std::min(calling->recording_budget, kBudgetAfterExit));
    // A caller that runs inlined has no instruction events, and would be recording for ever.
    if ((calling->recording_budget -= kBudgetPerCallee) <= 0) engine->stop_recording(*calling);
  }
  return code;
}

Version* arrive(Code& code, int index, cpython::Frame* frame) {
  Gate& gate = code.gate(index);
  if (code.trial.is_running() &&
      !code.trial.admits(code, gate, gate.is_loop && code.sites[index].has(jit::kTimedLoop))) {
    return nullptr;
  }
  if (gate.version) {
    if (code.is_recording()) engine->stop_recording(code);
    engine->census.keep_time_rarely();
    return gate.version;
  }
  bool eager = engine->settings.eager;
  if (!eager && is_traced_enough(code, gate)) engine->stop_recording(code);
  int weight = weigh_arrival(code, gate, frame);
  gate.count += weight;
  if (gate.is_loop) {
    note_turn(code, index);
    bool counts_as_call = ++code.loop_turns % kTurnsPerCall == 0;
    if (counts_as_call && code.top.stage == Stage::Counting) code.top.count += weight;
  }
  switch (gate.stage) {
    case Stage::Counting:
      if (eager || is_hot(code, gate, frame)) {
        gate.stage = Stage::Recording;
        gate.count = 0;
        code.trace_depth = 0;
        if (frame) start_recording(code, frame, kRecordingBudget + 2 * int(code.sites.size()));
      }
      return nullptr;
    case Stage::Recording:
      if (!eager && gate.count < kArrivalsRecorded && code.is_recording()) return nullptr;
      gate.stage = Stage::Recorded;
      [[fallthrough]];
    case Stage::Recorded: return gate.count > 0 ? compile_at(code, index) : nullptr;
    default: return nullptr;
  }
}

void learn_from_exit(Version& version, jit::Exit& exit, cpython::Frame* frame, bool raised) {
  Reason reason = exit.reason;
  if (reason == Reason::Service || reason == Reason::Finished ||
      (reason == Reason::Escape && !raised) || version.cell->expected == jit::Cell::kInvalid) {
    return;
  }
  auto frames =
      std::span(version.compiled.exits.frames).subspan(exit.first_frame, exit.frame_count);
  auto* code = static_cast<Code*>(static_cast<jit::Unit*>(exit.site_unit));
  int index = exit.site_index;
  // A result that the caller did not expect is the calling instruction's trouble.
  if (reason == Reason::Result && !exit.rewinds) {
    code = static_cast<Code*>(static_cast<jit::Unit*>(frames[frames.size() - 2].unit));
    index = frames[frames.size() - 2].index;
  }
  jit::Site& site = code->sites[index];
  if ((reason == Reason::Type || reason == Reason::Case) && exit.next == index && !exit.rewinds) {
    if (jit::observe_namespaces(engine->tree(), *code, frame))
      return code->body.discard_dependents();
    bool has_operands = index > code->bytecode.first_traced || index == code->bytecode.opening;
    if (has_operands && jit::observe(*engine, *code, index, frame)) {
      site.changed = ++engine->clock;
    }
  }
  if (exit.hits++ == 0) exit.since = microseconds();
  int threshold =
      engine->settings.eager ? 2 : kHitsBeforeHot << std::min(version.code.rounds / 3, 6);
  if (reason == Reason::Unseen) {
    if (site.has(jit::kJumped | jit::kFellThrough)) site.facts |= jit::kJumped | jit::kFellThrough;
    for (const ir::FrameState& one : frames) {
      if (exit.hits > 3 || exit.rounds) break;
      engine->record(static_cast<Code&>(*static_cast<jit::Unit*>(one.unit)), kBudgetAfterExit);
    }
  }
  // The site is about to run again, and can be observed then.
  if (exit.rewinds && exit.hits <= 3 && !exit.rounds) engine->record(*code, kBudgetAfterExit);
  if (exit.hits < threshold) return;
  exit.hits = 0;
  // A larger version costs more to compile again.
  int size = version.compiled.assumptions.instructions;
  if (!engine->settings.eager &&
      ++exit.rounds < std::min(reluctance(frame), 8) * (1 + size / kSizeForOneRound))
    return;
  bool learned = site.changed > version.born;
  bool frequent = engine->settings.eager || reason == Reason::Unseen || reason == Reason::Stale ||
                  reason == Reason::Early ||
                  microseconds() - exit.since < threshold * kMicrosecondsPerHit ||
                  (is_large_program() && exit.rounds >= kRoundsOfLastingExit);
  if (!learned && !(frequent && generalize(version, reason, *code, site))) return;
  if (!learned) site.changed = ++engine->clock;
  // What comes after a value of a new type is likely to meet it too.
  if (reason == Reason::Type && version.code.rounds >= kRoundsBeforeRetracing)
    engine->record(*code, kBudgetAfterExit + code->sites_seen);
  // The path that was never seen is about to run once more.
  for (const ir::FrameState& one : reason == Reason::Unseen ? frames : frames.first(0)) {
    engine->record(static_cast<Code&>(*static_cast<jit::Unit*>(one.unit)), kBudgetAfterExit);
  }
  if (engine->settings.log) {
    dprintf(STDERR_FILENO, "ktjit: hot exit (%s) in %s at line %d, instruction %d, trouble %d\n",
            std::string(ir::kReasonNames[static_cast<int>(reason)]).c_str(),
            code->body.label().c_str(),
            PyCode_Addr2Line(code->code, 2 * code->bytecode.instructions[index].offset), index,
            site.trouble);
  }
  version.invalidate();
}

// Ever more rarely, or a loop that keeps leaving would be compiled for each of its turns.
void invalidate_at_random(Version& version) {
  int& rounds = version.code.forced_rounds;
  if (engine->random() % (4 + rounds / 2)) return;
  rounds++;
  version.invalidate();
}

bool is_too_small_to_enter(const Code& code) {
  constexpr int kSmall = 20;
  auto calls = [&](const cpython::Instruction& at) {
    return at.opcode == cpython::Opcode::Call &&
           code.sites[&at - code.bytecode.instructions.data()].has(jit::kSeen);
  };
  return !engine->settings.eager && code.sites_seen < kSmall && code.flow.loops.size() == 1 &&
         std::ranges::none_of(code.bytecode.instructions, calls);
}

}  // namespace ktjit::runtime
