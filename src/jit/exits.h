// The side table that says, for each exit of a version, where the interpreter's state is.
#pragma once

#include <cstdint>

#include "jit/ir/ops.h"
#include "jit/ir/state.h"
#include "support/arena.h"

namespace ktjit::jit {

// An ir::Entry whose value has a place. A run of kept locals is one entry with their count.
struct ExitEntry {
  enum class Place : uint8_t { None, Register, Stack, Constant };

  ir::Entry::Kind kind = ir::Entry::Kind::Object;
  Place place = Place::None;
  uint16_t count = 0;
  int32_t where = 0;  // a register, an offset from the frame pointer, or an index of a constant

  bool operator==(const ExitEntry&) const = default;
};

struct Exit {
  ir::State::Mode mode = ir::State::Mode::Run;
  ir::Reason reason = ir::Reason::Type;
  bool synced = false;
  bool rewinds = false;
  bool serves = false;
  uint8_t pushed = 0;
  uint8_t frame_count = 0;
  uint16_t doomed = 0;
  uint16_t held = 0;
  uint16_t hits = 0;
  uint16_t rounds = 0;  // of hits that were enough to count
  uint32_t since = 0;   // when the first of those hits was
  int32_t next = 0;
  int32_t site_index = 0;
  uint32_t first_frame = 0;
  uint32_t first_entry = 0;  // the held references, then the entries of the state
  uint32_t resume = 0;       // where in the code to go on if nothing has changed after all, or zero
  ExitEntry result;          // of that escape: null means that it raised
  void* site_unit = nullptr;
};

struct ExitTable {
  Vector<Exit> exits{lasting_memory()};
  Vector<ir::FrameState> frames{lasting_memory()};
  Vector<ExitEntry> entries{lasting_memory()};
  Vector<int64_t> constants{lasting_memory()};
};

// How an in-frame version has left its frame, in the low bits of a word whose rest is the index of
// the instruction that it has stopped at. With Start, it is about to send None to a generator.
enum class Leaving : uint8_t { Start, Yield, Delegate, Return };
constexpr int kLeavingBits = 2;

// What the shared exit stub saves: the general registers by number, then the float registers.
struct Registers {
  static constexpr int kFramePointer = 5;
  int64_t values[32];
};

// The words of a version that its code reads and writes.
struct Cell {
  static constexpr uintptr_t kInvalid = ~uintptr_t{0};
  // The eval breaker's idle value, so that one compare after an escape covers signals, the GIL,
  // other tools and this version's own validity.
  uintptr_t expected = kInvalid;
  intptr_t active = 0;  // activations that can be in an escape, on any thread or greenlet
  void* owner = nullptr;
};

}  // namespace ktjit::jit
