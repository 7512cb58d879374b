// What the interpreter's frames would hold at one point of compiled code.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace ktjit::ir {

struct Instr;

// One Python value, in a list in which an entry is followed by its children.
struct Entry {
  enum class Kind : uint8_t {
    Object,
    Int,        // a raw number; a child is the box of a lazy number
    Float,      //
    Bool,       //
    CachedInt,  //
    Virtual,    // `value` is the address of a shape, and the children are its fields
    Alias,      // the same object as an earlier one: `count` numbers the Ints, Floats and Virtuals
    Kept,       // a local that is still in its frame
  };
  static constexpr std::string_view kKindNames[] = {"object", "int",     "float", "bool",
                                                    "cached", "virtual", "alias", "kept"};
  Kind kind = Kind::Object;
  bool local = false;  // fills the slot of a local variable
  uint32_t count = 0;
  Instr* value = nullptr;
};

// What a caller does with the result of an inlined call.
enum class Continuation : uint8_t {
  Push,      // replaces the operands with it
  Init,      // checks that it is None; the new instance is the last operand
  Discard,   // ignores it
  Resume,    // pushes it, and goes where the generator under it has sent the instruction
  Await,     // the call was of a coroutine, and this is the result of awaiting that
  Operator,  // as Push, unless the instruction has more to do with a result of this kind
};

struct FrameState {
  void* unit = nullptr;  // the code, which the IR does not look into
  int32_t index = 0;     // the instruction that is running
  uint16_t locals = 0;
  uint16_t stack = 0;
  Continuation continuation = Continuation::Push;
  uint8_t operands = 0;  // of the waiting instruction, still on the stack
};

struct State {
  enum class Mode : uint8_t {
    Run,     // the innermost frame goes on at `next`
    Return,  // the innermost frame waits for a call; with no frames, there is a result
    Raise,   // an exception is set and the innermost frame has yet to see it
  };
  static constexpr std::string_view kModeNames[] = {"run", "return", "raise"};

  Mode mode = Mode::Run;
  bool synced = false;   // all frames are pushed, and hold their locals
  bool rewinds = false;  // it lies before the site, whose work is to be done again
  uint8_t pushed = 0;    // how many frames, from the outermost, are pushed
  int32_t next = 0;
  uint32_t doomed = 0;
  FrameState site;               // what to blame for an exit
  std::span<FrameState> frames;  // outermost first
  // For each frame its function, locals and stack; then the result, if any; then the
  // doomed values, whose references are dropped in that order before anything else happens.
  std::span<Entry> entries;
};

}  // namespace ktjit::ir
