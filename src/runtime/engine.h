// The engine owns the tree, the code records and the versions. There is one, in the main
// interpreter, and the GIL guards it.
#pragma once

#include <bit>
#include <chrono>
#include <random>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "cpython/code/code_words.h"
#include "cpython/interpreter/monitoring.h"
#include "cpython/layout.h"
#include "jit/limits.h"
#include "runtime/census.h"
#include "runtime/version.h"

namespace ktjit::runtime {

using Clock = std::chrono::steady_clock;

// For the system's other clocks. Those of processor time stand still while a program sleeps or
// others have the processor.
inline Clock::duration read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

struct Settings {
  bool eager = false;
  std::vector<std::string> excluded;  // patterns for "module:qualified.name"
  jit::Switches switches;
  bool log = false;
  long limit = -1;  // compile no more versions than this
  uint32_t seed = 0;
  bool force_invalidation = false;
  bool force_losses = false;  // in trials
  bool names_code = false;    // for `perf`
};

struct Statistics {
  long compiled = 0;
  long declined = 0;
  long invalidated = 0;
  long exits = 0;
  long lukewarm = 0;  // code objects that have had several events, imports aside
  long recorded = 0;  // instructions
  long instructions = 0;
  long code_bytes = 0;
  Clock::duration compiling{};
  Clock::duration longest_pause{};
};

// The word of a code object that has no record.
struct alignas(void*) Cold {
  // Until it has had so many events, the census has no part in it.
  static constexpr uint32_t kUnsampled = 16;

  uint16_t is_cold;  // makes the word odd
  Visits visits;
  uint32_t count;
};

class Engine final : public jit::Environment {
 public:
  // Says why it cannot run here, or gives null.
  const char* start(Settings given);
  void enable();
  void disable();
  // For work that allocates. If memory is short, the program goes on interpreted.
  void attempt(const std::function<void()>& work) {
    if (!finds_memory(work)) give_up();
  }
  bool is_enabled() const { return enabled_; }

  // Whether compiled code may be entered on this thread right now.
  [[gnu::always_inline]] bool is_open(PyThreadState* thread) {
    return (has_stack() && thread->eval_breaker == idle_ && is_unhooked(thread)) || opens(thread);
  }
  // Catches up with what other tools have done. True if none of them listens.
  bool reconcile(PyThreadState* thread);

  // codes.cpp
  static Code* find(PyCodeObject* code) { return record_in(cpython::code_words.get(code)); }
  static Code* record_in(void* word) {
    return reinterpret_cast<uintptr_t>(word) & 1 ? nullptr : static_cast<Code*>(word);
  }
  static bool is_refused(PyCodeObject* code);
  static Cold cold(PyCodeObject* code) {
    return std::bit_cast<Cold>(cpython::code_words.get(code));
  }
  static void set_cold(PyCodeObject* code, Cold cold) {
    cold.is_cold = 1;
    cpython::code_words.set(code, std::bit_cast<void*>(cold));
  }
  Code* adopt(PyCodeObject* code, PyObject* globals);
  void refuse(PyCodeObject* code);
  void forget(Code& code);
  void record(Code& code, int budget);
  void stop_recording(Code& code);
  void stop_all_recording() {
    while (!recording_.empty()) stop_recording(**recording_.begin());
  }
  bool is_recording_anything() const { return !recording_.empty(); }
  void install_entry(PyObject* function);
  void remove_entry(PyObject* function);
  void remove_entries();

  // versions.cpp
  // Null if it is declined, or has become the draft, which another call takes further.
  Version* compile(Code& code, frontend::Request request);
  bool is_drafting(const Code& code, int index) const {
    return draft_.version && &draft_.version->code == &code && draft_.version->index == index;
  }
  bool can_afford_compiling();
  // What the engine keeps, where 1 is all that it should.
  double memory_spent() const;
  // The processor time that the program has used, and its parent before a fork.
  Clock::duration time_used();
  void retire(Version& version);
  void retire_all();
  // Frees the retired versions that are not running. No version may be between escapes.
  void sweep();
  template <class Visit>
  void for_each_version(Visit&& visit) {
    for (Version* version : live_) visit(*version);
  }

  ktree::Tree& tree() override { return tree_; }
  jit::Unit* unit(jit::UnitId id) override;
  jit::Unit* unit(PyObject* function) override;
  jit::Unit* unit(PyCodeObject* code, PyObject* globals) override;
  std::optional<jit::QuietVersion> quiet_version(jit::Unit& unit,
                                                 const jit::Signature& signature) override;

  Settings settings;
  Statistics statistics;
  Census census;
  x64::Stubs stubs{};
  PyInterpreterState* interpreter = nullptr;
  std::minstd_rand random;
  uint32_t clock = 0;  // counts what the profiles learn
  uint32_t tool_changes = 0;
  // A frame that an exit has sent back to its start, where it must not be entered again.
  cpython::Frame* restarted = nullptr;
  const Clock::time_point started = Clock::now();

 private:
  // A version whose compilation is under way. It depends on its edges already.
  struct Draft {
    std::unique_ptr<Version> version;
    std::unique_ptr<jit::Compilation> compilation;
    Clock::duration spent{};
    Clock::time_point resting_until;
  };

  bool is_thrifty() const;
  Version* work_on(Draft draft);
  Version* publish(std::unique_ptr<Version> version);
  void drop_draft();
  void free_space_of(const Version& version);
  static uintptr_t& stack_allowance() {
    static thread_local uintptr_t allowance __attribute__((tls_model("initial-exec"))) = 0;
    return allowance;
  }
  static bool has_stack() {
    return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - x64::stack_floor <
           stack_allowance();
  }
  static bool is_unhooked(PyThreadState* thread) {
    const cpython::Discoveries& found = cpython::found;
    return thread->py_recursion_remaining > jit::kMaxInlineDepth + 1 &&
           !*static_cast<void**>(found.eval_hook) && *found.allocator == found.usual_allocator &&
           cpython::monitoring::has_recursion_to_spare(thread);
  }
  static void measure_stack();
  void give_up();
  [[gnu::noinline]] bool opens(PyThreadState* thread);
  void name_code(const void* start, size_t size, const std::string& name) const;
  bool is_excluded(PyCodeObject* code, PyObject* globals) const;

  ktree::Tree tree_;
  x64::CodeSpace space_;
  std::unordered_map<jit::UnitId, std::shared_ptr<Code>> codes_;
  std::unordered_set<Code*> recording_;
  std::unordered_set<PyObject*> entries_;  // functions whose vectorcall is ours
  Draft draft_;
  std::unordered_set<Version*> live_;
  std::vector<std::unique_ptr<Version>> retired_;
  uintptr_t idle_ = jit::Cell::kInvalid;
  Clock::duration time_used_{};
  Clock::duration process_time_{};
  jit::UnitId last_id_ = 0;
  int nesting_ = 0;  // of compilations
  bool enabled_ = false;
};

// Null until the extension has been started.
extern Engine* engine;

}  // namespace ktjit::runtime
