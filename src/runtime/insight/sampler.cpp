// All but the public functions run in a signal handler, so they neither allocate nor wait.
#include "runtime/insight/sampler.h"

#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <unwind.h>

#include <atomic>
#include <bitset>
#include <cmath>

#include "runtime/engine.h"
#include "runtime/insight/ticker.h"

namespace ktjit::runtime::sampler {

thread_local PyCodeObject* compiling = nullptr;

namespace {

using x64::CodeSpace;

struct Range {
  uintptr_t start = 0;
  size_t size = 0;

  bool has(uintptr_t address) const { return address - start < size; }
};

// The loaded segment that holds this function.
template <class Function>
Range segment_of(Function* function) {
  Range found{reinterpret_cast<uintptr_t>(function)};
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* data) -> int {
        Range& wanted = *static_cast<Range*>(data);
        for (const auto& header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          Range segment{object->dlpi_addr + header.p_vaddr, header.p_memsz};
          if (header.p_type == PT_LOAD && segment.has(wanted.start)) return wanted = segment, true;
        }
        return false;
      },
      &found);
  return found;
}

// Whose machine code lies at an address.
class Map {
 public:
  Range loop, python, libm, extension, space;

  void add(const Version& version) {
    const x64::MachineCode& code = version.compiled.code;
    size_t start = reinterpret_cast<uintptr_t>(code.start) - space.start;
    for (size_t at = start; at < start + code.size; at += kGrain) {
      owners_[at / CodeSpace::kPageSize] = version.code.code;
      escapes_[at / kGrain] = false;
    }
    for (const jit::Exit& exit : version.compiled.exits.exits) {
      for (size_t back = 0; back < std::min<size_t>(exit.resume, kCallToResume); back += kGrain) {
        escapes_[(start + exit.resume - back) / kGrain] = true;
      }
    }
  }

  // Null but in a version.
  PyCodeObject* owner(uintptr_t address) const {
    return space.has(address) ? owners_[(address - space.start) / CodeSpace::kPageSize] : nullptr;
  }
  bool returns_from_escape(uintptr_t address) const {
    return escapes_[(address - space.start) / kGrain];
  }

 private:
  static constexpr size_t kGrain = 16;
  // An escape's call is followed by the release of its operands, and then by its point of return.
  static constexpr size_t kCallToResume = 96;

  PyCodeObject* owners_[CodeSpace::kCapacity / CodeSpace::kPageSize]{};
  std::bitset<CodeSpace::kCapacity / kGrain> escapes_;
};

class Tally {
 public:
  // A tick that finds another thread here is lost.
  void add(const Sample& sample) {
    if (busy_.test_and_set()) return;
    Sample& row = row_for(used_ < kRows ? sample : Sample{{}, sample.activity});
    row.ticks += sample.ticks;
    busy_.clear();
  }

  std::vector<Sample> take() {
    while (busy_.test_and_set()) sched_yield();
    std::vector<Sample> taken;
    for (uint32_t place : std::span(places_, used_))
      taken.push_back(std::exchange(rows_[place], {}));
    used_ = 0;
    busy_.clear();
    return taken;
  }

  void unlock() { busy_.clear(); }

 private:
  static constexpr uint32_t kRows = 1 << 15;
  static constexpr uint32_t kPlaces = 2 * kRows;

  Sample& row_for(const Sample& sample) {
    uintptr_t key = reinterpret_cast<uintptr_t>(sample.where.code) + sample.where.offset;
    for (uint32_t place = key * 0x9E3779B97F4A7C15 >> 32;; place++) {
      Sample& row = rows_[place %= kPlaces];
      if (!row.ticks) {
        places_[used_++] = place;
        return row = {sample.where, sample.activity};
      }
      if (row.where == sample.where && row.activity == sample.activity) return row;
    }
  }

  std::atomic_flag busy_;
  uint32_t used_ = 0;
  Sample rows_[kPlaces]{};
  uint32_t places_[kRows + kActivities]{};
};

Map* map = nullptr;
Tally* tally = nullptr;

// The return address in the nearest caller that is not a plain routine, or zero.
// Unwinding trusts tables and may take locks, so it stays within the code that versions call
// without an escape. Past an escape the frames know better anyway.
uintptr_t caller_of_routine(uintptr_t interrupted_at) {
  static constexpr auto is_plain = [](uintptr_t address) {
    return map->extension.has(address) || map->libm.has(address) ||
           (map->python.has(address) && !map->loop.has(address));
  };
  struct Walk {
    uintptr_t address = 0;
    int frames_left = 24;
  } walk;
  auto step = [](_Unwind_Context* frame, void* data) {
    Walk& walk = *static_cast<Walk*>(data);
    walk.address = _Unwind_GetIP(frame);
    return --walk.frames_left && is_plain(walk.address) ? _URC_NO_REASON : _URC_NORMAL_STOP;
  };
  if (is_plain(interrupted_at)) _Unwind_Backtrace(step, &walk);
  return walk.address;
}

// A shared stub that has pushed nothing has its caller on top of the stack. The others keep a frame
// pointer.
uintptr_t caller_of_stub(const ticker::Interruption& thread) {
  constexpr ptrdiff_t kStubFrameWords = 32;
  uintptr_t top = thread.stack[0];
  bool has_frame = thread.frame >= thread.stack && thread.frame - thread.stack < kStubFrameWords;
  return map->owner(top) ? top : has_frame && map->owner(thread.frame[1]) ? thread.frame[1] : 0;
}

Activity activity_of_routine(uintptr_t at, uintptr_t caller) {
  // ktjit's own routines are either a version's helpers or the interpreter's event callbacks.
  if (map->extension.has(at)) {
    return map->space.has(caller) ? Activity::Compiled : Activity::Interpreter;
  }
  return map->python.has(at) && map->loop.has(caller) ? Activity::Runtime : Activity::C;
}

Sample classify(const ticker::Interruption& thread) {
  uintptr_t at = thread.at;
  if (compiling) return {{compiling, kSomewhere}, Activity::Compiling};
  if (PyCodeObject* owner = map->owner(at)) return {{owner, kSomewhere}, Activity::Compiled};
  cpython::Whereabouts frame = cpython::interrupted_whereabouts();
  if (map->loop.has(at)) return {frame, Activity::Interpreter};
  bool in_stub = map->space.has(at);
  uintptr_t caller = in_stub ? caller_of_stub(thread) : caller_of_routine(at);
  PyCodeObject* owner = map->owner(caller);
  Activity activity = in_stub ? Activity::Compiled : activity_of_routine(at, caller);
  if (owner && !map->returns_from_escape(caller)) return {{owner, kSomewhere}, activity};
  return {frame, activity};
}

void on_tick(const ticker::Interruption& thread, int ticks) {
  Sample sample = classify(thread);
  sample.ticks = ticks;
  tally->add(sample);
}

}  // namespace

void start() {
  if (!map) {
    map = new Map;
    std::span<const uint8_t> loop = cpython::interpreter_loop();
    map->loop = {reinterpret_cast<uintptr_t>(loop.data()), loop.size()};
    map->python = segment_of(PyLong_FromLong);
    map->libm = segment_of<double(double)>(::sin);
    map->extension = segment_of(on_tick);
    // The stubs are the first code in the space.
    auto stubs = reinterpret_cast<uintptr_t>(engine->stubs.enter);
    map->space = {stubs - stubs % CodeSpace::kPageSize, CodeSpace::kCapacity};
    tally = new Tally;
    pthread_atfork(nullptr, nullptr, [] { tally->unlock(); });
    // The unwinder sets itself up on first use, which a handler must not be.
    caller_of_routine(map->extension.start);
  }
  tally->take();
  ticker::start(on_tick);
}

void stop() { ticker::stop(); }

std::vector<Sample> take() { return tally->take(); }

void add(const Version& version) {
  if (map) map->add(version);
}

}  // namespace ktjit::runtime::sampler
