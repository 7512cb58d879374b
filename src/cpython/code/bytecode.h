// Every supported release's bytecode, decoded into one neutral instruction set.
#pragma once

#include <cstdint>
#include <optional>

#include "cpython/python.h"
#include "support/arena.h"

namespace ktjit::cpython {

// Only what the compiler treats specially has a name. The rest is Generic.
enum class Opcode : uint8_t {
  Generic,
  Unsupported,
  Nop,
  Resume,
  // Variables. A second variable, where there is one, is in `second`.
  LoadConst,
  LoadFast,
  LoadFastChecked,
  LoadFastAndClear,  // from here through MakeCell, they assign to a local
  StoreFast,
  StoreLoadFast,
  DeleteFast,
  MakeCell,
  CopyFreeVars,
  LoadCell,
  StoreCell,
  LoadGlobal,
  StoreGlobal,
  LoadName,
  StoreName,
  // The stack
  Pop,
  PopUnder,
  PushNull,
  Copy,
  Swap,
  // Operators
  Binary,
  Negate,
  Invert,
  Positive,
  Not,
  ToBool,
  Compare,  // `second` says whether the result is converted to bool
  Is,
  Contains,
  // Containers
  Subscript,
  StoreSubscript,
  DeleteSubscript,
  Slice,
  StoreSlice,
  BuildTuple,
  BuildList,
  BuildSet,
  BuildSlice,
  BuildMap,  // with `second`, of the values and then a tuple of the keys
  BuildString,
  ListAppend,
  ListExtend,
  ListToTuple,
  SetAdd,
  MapAdd,
  DictMerge,
  Unpack,
  Format,
  GetIter,
  // Attributes
  LoadAttr,
  LoadMethod,
  StoreAttr,
  LoadSuper,
  LoadSpecial,
  EnterWith,  // gives the bound `__exit__`, and what `__enter__` returns
  // Calls
  Call,
  CallKeywords,
  CallSpread,
  MakeFunction,
  SetFunctionAttribute,
  MakeGenerator,
  GetAwaitable,  // without `second`, the iterator of a `yield from`
  WrapYielded,   // by an async generator
  // Patterns
  MatchClass,
  MatchKind,  // tests the class flag in `arg`
  MatchLength,
  // Control
  Jump,
  Loop,  // a backward jump at which the interpreter serves signals
  JumpIfFalse,
  JumpIfTrue,
  JumpIfNone,
  JumpIfNotNone,
  ForIter,  // when exhausted, goes to the instruction that pops the iterator
  Send,
  Yield,
  Return,  // with `object`, returns that constant
  Raise,
};

// The in-place forms follow in the same order.
enum class Operator : uint8_t {
  Add,
  And,
  FloorDivide,
  LeftShift,
  MatrixMultiply,
  Multiply,
  Remainder,
  Or,
  Power,
  RightShift,
  Subtract,
  TrueDivide,
  Xor,
};
constexpr int kOperatorCount = 13;

enum class FunctionAttribute : uint8_t { Defaults = 1, Closure = 8 };

struct Instruction;

// The one generic form of an operation. `words` holds the operands, deepest first and borrowed.
// It gives null on an error. One result is returned; several replace the words.
using GenericForm = PyObject* (*)(const Instruction& instruction, PyObject** words);

// From 3.15 on, the iterator of a loop or a delegation has a cursor above it on the stack. The
// interpreter steps through a built-in sequence without an iterator, by an index in that slot. In
// compiled code a cursor is always absent(), and the iterator is a real or a virtual one.
// A large program keeps some 100,000 of these.
struct Instruction {
  Opcode opcode = Opcode::Unsupported;
  bool gives_bool : 1 = false;
  bool gives_self : 1 = false;       // its second result may be absent(), as a `self` is
  bool reraises : 1 = false;         // its errors have this frame in their traceback already
  bool forward_release : 1 = false;  // its operands are released deepest first
  bool keeps_position : 1 = false;   // its handler wants the position of the error on the stack
  bool may_decline : 1 = false;  // its generic form gives absent() to have the interpreter run it
  bool is_shielded = false;     // a call after which signals must wait, as a block is being entered
  bool is_implied : 1 = false;  // a PushNull that is the rest of the interpreter's instruction
  bool ends_loop : 1 = false;   // a Pop of an iterator, whose ForIter has the index `arg`
  int8_t cursor = 0;            // 1 if it steps an iterator that has a cursor
  int32_t arg = 0;
  int32_t second : 16 = -1;
  int32_t handler_depth : 16 = 0;
  // Of the stack: `reads` operands are looked at, and the top `pops` of them are consumed.
  int32_t reads : 16 = 0, pops : 16 = 0, pushes : 16 = 0;
  int32_t depth : 16 = -1;  // before it runs; -1 if it is unreachable
  int32_t start = 0;        // the code unit at which to resume it
  int32_t offset = 0;       // the code unit that a frame points at while it runs
  int32_t target = -1;
  int32_t handler = -1;
  PyObject* object = nullptr;  // a name or a constant, kept alive by the code
  GenericForm generic = nullptr;
  uint64_t cursors = 0;  // a bit for each slot of the stack that is a cursor and may hold an index

  bool assigns(int local) const {
    return (opcode == Opcode::StoreFast && second == local) ||
           (arg == local && opcode >= Opcode::LoadFastAndClear && opcode <= Opcode::MakeCell);
  }
  // Where a ForIter or a Send goes with what a generator has returned. A loop drops that.
  int taking_result() const { return target - (opcode == Opcode::ForIter); }
  bool falls_through() const {
    return opcode != Opcode::Jump && opcode != Opcode::Loop && opcode != Opcode::Return &&
           opcode != Opcode::Raise;
  }
};

struct Bytecode {
  Vector<Instruction> instructions{lasting_memory()};
  Vector<int32_t> index_at{lasting_memory()};  // by code unit
  int locals = 0;                              // with cells and free variables
  int parameters = 0;                          // with * and **
  int free_variables = 0;
  int first_traced = 0;  // the instructions before this one are the prologue, which has no events
  int opening = -1;      // the GetIter in the prologue, which works on the first parameter
  bool borrows_constants = false;  // the interpreter may leave one in a local, with no reference
  bool is_function = false;
  bool is_generator = false;  // or a coroutine, or an async generator

  // The Send that awaits what the instruction at `index` gives, if that comes straight after.
  const Instruction* awaiting(int index) const {
    const Instruction* at = &instructions[index];
    if (at[1].opcode != Opcode::GetAwaitable || !at[1].second) return nullptr;
    at += 2 + (at[2].opcode == Opcode::PushNull);
    return at[0].opcode == Opcode::LoadConst && at[1].opcode == Opcode::Send ? at + 1 : nullptr;
  }
  // Whether the instruction at `index` goes back to a Send, after a yield.
  bool is_delegating(int index) const {
    const Instruction& at = instructions[index];
    return at.opcode == Opcode::Jump && instructions[at.target].opcode == Opcode::Send;
  }
};

// Gives nothing for code that is malformed or too strange to compile.
std::optional<Bytecode> decode(PyCodeObject* code);

int code_units(PyCodeObject* code);
void* address_of_unit(PyCodeObject* code, int offset);
PyObject* local_name(PyCodeObject* code, int local);
bool is_cell_variable(PyCodeObject* code, int local);

}  // namespace ktjit::cpython
