// The operation table. Printer, parser, verifier and passes all read it.
#pragma once

#include <cstdint>
#include <string_view>

namespace ktjit::ir {

// How a value sits in a register. Int also holds raw pointers and truth values.
enum class Rep : uint8_t { None, Object, Int, Float };

// Properties of an operation, or of the helper behind a Call.
enum Trait : uint16_t {
  kPure = 1 << 0,        // equal operands and unchanged memory give an equal result
  kRemovable = 1 << 1,   // does nothing but give its result
  kExits = 1 << 2,       // may leave compiled code, with its state
  kOwned = 1 << 3,       // the result is a new reference
  kWrites = 1 << 4,      // changes the memory named by its heap
  kFrees = 1 << 5,       // may free any object, without running foreign code
  kEscapes = 1 << 6,     // may run foreign code; its state says what the frames hold meanwhile
  kTerminator = 1 << 7,  // ends a block
  kKeeps = 1 << 9,       // what it takes over stays alive in memory, and can be borrowed from there
  kFloating = 1 << 8,    // stands in no block and needs no register
  kAsksOfHeld = 1 << 10,  // gets an operand for each reference that is held; with none it gives 1
};
constexpr uint16_t kValue = kPure | kRemovable;

// Signatures have a letter for each operand and for the result: o object, i int, f float, w object
// or int, x any, - none. O is an operand whose reference the operation takes over. Operands after
// ? are optional, and * repeats the last.
// clang-format off
#define KTJIT_OPERATIONS(X)                                                                       \
  /* Sources */                                                                                   \
  X(Const,       "",     'x', kFloating | kRemovable) /* imm; an object here is immortal */       \
  X(Thread,      "",     'i', kFloating | kRemovable) /* the thread state */                      \
  X(Known,       "",     'o', kRemovable)             /* the mortal object at imm */              \
  X(Param,       "",     'x', kOwned)                 /* argument imm of its register class */    \
  X(Phi,         "x*",   'x', kRemovable)                                                         \
  X(Narrow,      "i",    'i', kRemovable)             /* its operand, with a tighter range */     \
  /* Integers: these wrap, and the checked forms exit instead */                                  \
  X(Add,         "wi",   'i', kValue)                                                             \
  X(Sub,         "ii",   'i', kValue)                                                             \
  X(Mul,         "ii",   'i', kValue)                                                             \
  X(And,         "ii",   'i', kValue)                                                             \
  X(Or,          "ii",   'i', kValue)                                                             \
  X(Xor,         "ii",   'i', kValue)                                                             \
  X(Shl,         "ii",   'i', kValue)                 /* shift counts are 0..63 */                \
  X(Sar,         "ii",   'i', kValue)                                                             \
  X(Shr,         "ii",   'i', kValue)                                                             \
  X(FloorDiv,    "ii",   'i', kValue)                 /* the divisor is neither 0 nor -1 */       \
  X(Mod,         "ii",   'i', kValue)                                                             \
  X(BitLength,   "i",    'i', kValue)                 /* of an unsigned word, as is the next */   \
  X(BitCount,    "i",    'i', kValue)                                                             \
  X(AddChecked,  "ii",   'i', kPure | kExits)                                                     \
  X(SubChecked,  "ii",   'i', kPure | kExits)                                                     \
  X(MulChecked,  "ii",   'i', kPure | kExits)                                                     \
  X(ShlChecked,  "ii",   'i', kPure | kExits)                                                     \
  /* Floats */                                                                                    \
  X(FAdd,        "ff",   'f', kValue)                                                             \
  X(FSub,        "ff",   'f', kValue)                                                             \
  X(FMul,        "ff",   'f', kValue)                                                             \
  X(FDiv,        "ff",   'f', kValue)                                                             \
  X(FNeg,        "f",    'f', kValue)                                                             \
  X(FAbs,        "f",    'f', kValue)                                                             \
  X(FSqrt,       "f",    'f', kValue)                                                             \
  X(ToFloat,     "i",    'f', kValue)                                                             \
  X(Truncate,    "f",    'i', kPure | kExits)                                                     \
  /* Conditions */                                                                                \
  X(Compare,     "xx",   'i', kValue)                                                             \
  X(Select,      "iww",  'w', kValue)                 /* objects here are immortal */             \
  X(Pick,        "ixx",  'x', kRemovable | kOwned)    /* a Select of floats or any objects */     \
  X(Guard,       "xx",   '-', kPure | kExits)                                                     \
  X(GuardType,   "o",    '-', kPure | kExits)         /* the class is exactly imm */              \
  /* Boxes. The optional operands are a lazy number: a box, or else "no box" and a raw value. */  \
  X(UnboxInt,    "o?i",  'i', kPure | kExits)         /* with imm, of one digit only */            \
  X(UnboxFloat,  "o",    'f', kValue)                                                             \
  X(LazyFloat,   "of",   'f', kPure | kExits)                                                     \
  X(Box,         "x?O",  'o', kRemovable | kOwned)                                                \
  /* Memory, at base + index * width + offset. Loaded objects are borrowed. */                    \
  X(Load,        "w?i",  'x', kValue)                                                             \
  X(Store,       "xw?i", '-', kWrites | kKeeps)       /* takes over a stored object */            \
  X(StoreNumber, "xow?i",'o', kWrites)                /* replaces the box, or reuses it */        \
  X(Reserve,     "o",    '-', kExits | kWrites)       /* room for one more item in a list */      \
  /* References */                                                                                \
  X(Adopt,       "o",    '-', kFrees)                 /* memory gave up a reference to us */      \
  X(Give,        "O",    '-', kKeeps)                 /* we give up a reference to memory */      \
  X(Release,     "o",    '-', kExits | kFrees)        /* exits if foreign code would run */       \
  X(Drop,        "o",    '-', 0)                      /* a release within an escape */            \
  X(IncRef,      "o",    '-', 0)                                                                  \
  X(DecRef,      "o",    '-', 0)                      /* frees no more than a leaf object */      \
  /* Frames; locals and positions are those of the innermost frame that is pushed */              \
  X(PushFrame,   "o",    '-', kWrites)                /* for this function and the code at imm */ \
  X(PopFrame,    "",     '-', kWrites)                                                            \
  X(LoadLocal,   "?o",   'o', kOwned)                 /* or those of a generator */               \
  X(StoreLocal,  "o?o",  '-', 0)                                                                  \
  X(SetPosition, "",     '-', 0)                                                                  \
  X(SetDepth,    "",     '-', 0)                      /* how many slots the frame holds */        \
  /* Calls and escapes */                                                                         \
  X(Call,        "?x*",  'x', 0)                      /* has the traits of its helper */          \
  X(Output,      "",     'x', kOwned)                 /* word imm that the last Call wrote */     \
  X(CallQuiet,   "ox*",  'x', kExits | kOwned | kWrites | kFrees) /* a version without escapes */ \
  X(CallLoud,    "ox*",  'o', kEscapes | kOwned)      /* the version whose address is at imm */   \
  X(Escape,      "o*",   '-', kEscapes)               /* opens an escape made of Drops alone */   \
  X(Resume,      "?w",   '-', kExits)                 /* closes an escape that gave this */       \
  X(Poll,        "",     '-', kExits)                 /* exits for work, or when a count ends */  \
  X(CheckStack,  "",     '-', kPure | kExits)                                                     \
  /* Loops */                                                                                     \
  X(Landmark,    "",     '-', kRemovable | kExits)    /* only holds the state at a loop's top */  \
  X(Stream,      "ix*",  'i', kWrites)                /* iterations run by the kernel at imm */   \
  /* Control */                                                                                   \
  X(Jump,        "",     '-', kTerminator)                                                        \
  X(Branch,      "xx",   '-', kTerminator)                                                        \
  X(BranchError, "w",    '-', kTerminator)            /* first successor if the escape failed */  \
  X(Return,      "x",    '-', kTerminator)            /* takes over a returned object */          \
  X(Exit,        "",     '-', kTerminator | kExits)
// clang-format on

enum class Op : uint8_t {
#define X(name, operands, result, traits) name,
  KTJIT_OPERATIONS(X)
#undef X
};

struct OpInfo {
  std::string_view name;
  std::string_view operands;
  char result;
  uint16_t traits;
};

inline constexpr OpInfo kOps[] = {
#define X(name, operands, result, traits) {#name, operands, result, traits},
    KTJIT_OPERATIONS(X)
#undef X
};

constexpr const OpInfo& info(Op op) { return kOps[static_cast<size_t>(op)]; }

// Below and its negation are unsigned. Every float condition but Ne is false for a NaN.
enum class Cond : uint8_t { Eq, Ne, Lt, Le, Gt, Ge, Below };
inline constexpr std::string_view kCondNames[] = {"eq", "ne", "lt", "le", "gt", "ge", "below"};

enum class Width : uint8_t { Word, I8, U8, I16, U16, I32, U32, F32 };
inline constexpr std::string_view kWidthNames[] = {"word", "i8",  "u8",  "i16",
                                                   "u16",  "i32", "u32", "f32"};
constexpr int log2_size(Width width) {
  constexpr int kLog2[] = {3, 0, 0, 1, 1, 2, 2, 2};
  return kLog2[static_cast<size_t>(width)];
}

// Why compiled code was left. The reason decides what the next version does differently.
enum class Reason : uint8_t {
  Type,      // an operand or a call target is new
  Case,      // an uncommon case: an overflow, a missing field, an index out of range
  Stale,     // a class has gained a field, and the same code compiled anew will do
  Early,     // a check that was taken out of its loop
  Unseen,    // a path that was never recorded
  Loud,      // a release runs foreign code
  Frame,     // a returning frame has a frame object
  Escape,    // an escape raised, or the world changed during it
  Result,    // a returned value has a new type
  Callee,    // a version called without frames has exited
  Service,   // a signal, the collector, another thread or a full stack
  Finished,  // the rest is the interpreter's by design
};
inline constexpr std::string_view kReasonNames[] = {"type",   "case",   "stale",   "early",
                                                    "unseen", "loud",   "frame",   "escape",
                                                    "result", "callee", "service", "finished"};

// A set of memory regions. Accesses whose sets are disjoint cannot alias. An access with the empty
// set reads what never changes, and an escape writes every region.
using Heap = uint64_t;
namespace heap {
constexpr Heap kAll = ~Heap{0};
constexpr Heap kWorld = 1 << 0;  // what only foreign code changes
constexpr Heap kFrames = 1 << 1;
constexpr Heap kListShape = 1 << 2;
constexpr Heap kListItems = 1 << 3;
constexpr Heap kBuffers = 1 << 4;
constexpr Heap kTableShape = 1 << 5;  // the keys of dicts and sets, and the contents of deques
constexpr Heap kDictValues = 1 << 6;
constexpr Heap kCells = 1 << 7;
constexpr Heap kIterators = 1 << 8;
constexpr Heap kFieldOrder = 1 << 9;
constexpr Heap kIterated = 1 << 10;  // the sequence that an iterator holds
constexpr Heap field(int offset) { return Heap{1} << (11 + (offset / 8) % 29); }
constexpr Heap kFields = ((Heap{1} << 29) - 1) << 11;
constexpr Heap global(int64_t index) { return Heap{1} << (40 + index % 24); }
constexpr Heap kGlobals = kAll << 40;
}  // namespace heap

// A C++ function that compiled code calls.
struct Helper {
  static constexpr uint32_t kAllOperands = ~uint32_t{0};

  std::string_view name;
  const void* address = nullptr;
  Rep result = Rep::None;
  uint16_t traits = 0;
  Heap heap = 0;       // what it reads, or with kWrites what it writes
  uint32_t takes = 0;  // operands whose references it takes over; the top bit stands for the rest
  // From this operand on, operands are passed as an array and its length. Outputs come back there.
  int8_t array_from = -1;
};

}  // namespace ktjit::ir
