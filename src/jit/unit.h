// A code object as the compiler knows it: its instructions, and the traces recorded from it,
// merged into one profile.
#pragma once

#include <cstdint>
#include <memory>

#include "cpython/code/bytecode.h"
#include "cpython/foreign/ctypes.h"
#include "jit/flow.h"
#include "ktree/nodes.h"

namespace ktjit::jit {

// Names a unit for as long as its code lives. Zero names nothing.
using UnitId = uint32_t;

// What a call or an attribute's owner was seen to be.
struct Target {
  enum class Kind : uint8_t {
    Other,
    Function,       // `id` is its unit
    BoundFunction,  //
    Generator,      // one that is resumed
    Class,          // `id` is its node
    Module,         //
    Builtin,        // a C function of the standard library, perhaps bound
    Descriptor,     // an unbound method of one of its classes
    Foreign,        // a function of ctypes; `id` is its place in the table of the site's unit
  };
  Kind kind = Kind::Other;
  uint16_t builtin = 0;  // its row in the table of builtins, if it has one
  uint32_t id = 0;
  const PyMethodDef* definition = nullptr;

  bool operator==(const Target&) const = default;
};

struct ForeignTarget {
  cpython::CSignature signature;
  // The signature may be read for as long as these nodes live.
  std::array<ktree::NodeId, cpython::CSignature::kMaxParameters + 2> classes{};

  bool operator==(const ForeignTarget&) const = default;
};

// Things that have happened at an instruction.
enum Fact : uint32_t {
  kSeen = 1 << 0,
  kJumped = 1 << 1,
  kFellThrough = 1 << 2,
  kWideInt = 1 << 3,   // an operand had more than one digit
  kHugeInt = 1 << 4,   // an operand or the result did not fit in 64 bits
  kNegative = 1 << 5,  // an index, a step or a divisor
  kPositive = 1 << 6,  // a step
  kNonAscii = 1 << 7,
  kOldEmpty = 1 << 8,  // what a store replaced, or what a probe found
  kOldFilled = 1 << 9,
  kOldMortal = 1 << 10,
  kOwnDict = 1 << 11,   // an instance had a dict object
  kNoValues = 1 << 12,  // an instance had no inline values
  kOddKey = 1 << 13,    // a probe or a quiet lookup declined
  kWithSelf = 1 << 14,
  kWithoutSelf = 1 << 15,
  kRaised = 1 << 16,
  kLoud = 1 << 17,         // a release ran foreign code
  kFrameObject = 1 << 18,  // the returning frame had one
  kMixedDetail = 1 << 19,
  kHugeOperand = 1 << 20,
  kLongLoop = 1 << 26,    // the loop that starts here has run many turns in a row
  kStrict = 1 << 27,      // a `zip`
  kPinned = 1 << 25,      // an iterator had a second owner, or was of an unusual kind
  kScalarLoop = 1 << 24,  // checks that were taken out of the loop that starts here have failed
  kStrided = 1 << 23,     // the items of a view had gaps between them
  kTimedLoop = 1 << 28,   // the loop that starts here counts its turns
  kBusyLoop = 1 << 22,    // the loop that starts here escapes too much to gain from peeling
  kBeyondWord = 1 << 21,  // an operand was negative or needed more than 64 bits, where it was huge
};

struct Site {
  // The operands, deepest first, but without a call's callable. What a store replaced comes after
  // them, and so do the iterators within an `enumerate` or a `zip`.
  using Operands = std::array<ktree::TypeSet, 4>;

  uint32_t facts = 0;
  uint32_t changed = 0;   // the clock when it last learned something
  uint16_t operands = 0;  // an index into the unit's table, where zero is an empty row
  uint16_t targets = 0;
  // Exits that the profile did not explain. Each step makes the instruction's code more general.
  uint8_t trouble = 0;
  uint8_t runs = 0;    // while recording, up to a bound
  uint8_t detail = 0;  // an array's type code or form, or one more than the length of a spread

  bool has(uint32_t fact) const { return facts & fact; }
};

struct Unit : std::enable_shared_from_this<Unit> {
  Unit(UnitId id, PyCodeObject* code, cpython::Bytecode bytecode, Flow flow)
      : id(id),
        code(code),
        bytecode(std::move(bytecode)),
        flow(std::move(flow)),
        sites(this->bytecode.instructions.size(), lasting_memory()),
        body(std::string(cpython::text_of(code->co_qualname)) + " runs as written") {}

  const UnitId id;
  PyCodeObject* const code;  // alive while `body` holds, or a frame of it exists
  const cpython::Bytecode bytecode;
  const Flow flow;

  Vector<Site> sites;
  Vector<Site::Operands> operands{1, lasting_memory()};
  Vector<ktree::Few<Target>> targets{1, lasting_memory()};
  Vector<ForeignTarget> foreign_targets{lasting_memory()};
  int sites_seen = 0;
  // The namespaces that it has run in. Zero if there were several, or they cannot be watched.
  ktree::NodeId globals = 0;
  ktree::NodeId builtins = 0;
  bool names_are_global = false;  // module-level code, whose locals are its globals
  bool namespaces_known = false;

  bool complete = false;          // exits have gone on too long: compile the unseen paths too
  bool often_escapes = false;     // so inlining it would save little and add much code
  bool fuses = true;              // a generator that has not been found to have effects
  bool needs_generality = false;  // it calls itself with arguments of other types
  bool escapes = false;           // no version of it is quiet

  // Whether the instruction has run on a fair share of the calls that were recorded.
  bool runs_often(int index) const {
    return 3 * sites[index].runs >= sites[bytecode.first_traced + 1].runs;
  }

  // Changes when the code dies, is replaced, is excluded, has its locals written or is monitored.
  ktree::Edge body;
  // What a caller that knows nothing of the arguments jumps to.
  const void* entry = nullptr;
  // Its timed loops count this down, and ask the runtime at zero.
  int32_t turns_left = 0;
};

}  // namespace ktjit::jit
