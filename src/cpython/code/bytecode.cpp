#include "cpython/internal.h"
//
#include <bit>
#include <vector>

#include "cpython/code/decoding.h"
#include "cpython/generic.h"
#include "cpython/interpreter/async_generators.h"
#include "cpython/interpreter/calls.h"

namespace ktjit::cpython {
namespace {

using namespace generic;

void decode_intrinsic(Decoding& d) {
  switch (d.arg) {
    case INTRINSIC_UNARY_POSITIVE: d.is(Opcode::Positive, 1, 1, intrinsic); break;
    case INTRINSIC_LIST_TO_TUPLE: d.is(Opcode::ListToTuple, 1, 1, intrinsic); break;
    case INTRINSIC_ASYNC_GEN_WRAP: d.is(Opcode::WrapYielded, 1, 1, unary<wrap_async_value>); break;
    default: d.generic(intrinsic, 1, 1);
  }
}

// clang-format off
void decode_shared(Decoding& d) {
  using enum Opcode;
  constexpr int kCursor = release::kCursorSlots;
  int n = d.arg;
  switch (d.opcode) {
    case NOP: d.is(Nop, 0, 0); break;
    case RESUME: d.is(Resume, 0, 0); break;
    case LOAD_CONST: d.is(LoadConst, 0, 1).with_constant(); break;
    case LOAD_FAST: d.is(LoadFast, 0, 1); break;
    case LOAD_FAST_CHECK: d.is(LoadFastChecked, 0, 1); break;
    case LOAD_FAST_LOAD_FAST: d.is(LoadFast, 0, 2).with_pair(); break;
    case LOAD_FAST_AND_CLEAR: d.is(LoadFastAndClear, 0, 1); break;
    case STORE_FAST: d.is(StoreFast, 1, 0); break;
    case STORE_FAST_STORE_FAST: d.is(StoreFast, 2, 0).with_pair(); break;
    case STORE_FAST_LOAD_FAST: d.is(StoreLoadFast, 1, 1).with_pair(); break;
    case DELETE_FAST: d.is(DeleteFast, 0, 0); break;
    case MAKE_CELL: d.is(MakeCell, 0, 0); break;
    case COPY_FREE_VARS: d.is(CopyFreeVars, 0, 0); break;
    case LOAD_DEREF: d.is(LoadCell, 0, 1); break;
    case STORE_DEREF: d.is(StoreCell, 1, 0); break;
    case DELETE_DEREF: d.generic(delete_cell, 0, 0); break;
    case LOAD_FROM_DICT_OR_DEREF: d.generic(load_from_dict_or_cell, 1, 1); break;
    case LOAD_FROM_DICT_OR_GLOBALS: d.generic(load_from_dict_or_globals, 1, 1).named(n); break;
    case LOAD_GLOBAL: d.is(LoadGlobal, 0, 1 + (n & 1), load_global).named(n >> 1); break;
    case STORE_GLOBAL: d.is(StoreGlobal, 1, 0, store_global).named(n); break;
    case DELETE_GLOBAL: d.generic(delete_global, 0, 0).named(n); break;
    case LOAD_NAME: d.is(LoadName, 0, 1, load_name).named(n); break;
    case STORE_NAME: d.is(StoreName, 1, 0, store_name).named(n); break;
    case DELETE_NAME: d.generic(delete_name, 0, 0).named(n); break;
    case LOAD_LOCALS: d.generic(load_locals, 0, 1); break;
    case LOAD_BUILD_CLASS: d.generic(load_build_class, 0, 1); break;
    case IMPORT_NAME: d.generic(import_name, 2, 1).named(n); break;
    case IMPORT_FROM: d.generic(import_from, 0, 1).reading(1).named(n).declining(); break;

    case POP_TOP: case END_FOR: d.is(Pop, 1, 0); break;
    case END_SEND: d.is(PopUnder, 2 + kCursor, 1); break;
    case PUSH_NULL: d.is(PushNull, 0, 1); break;
    case COPY: d.is(Copy, 0, 1).reading(n); break;
    case SWAP: d.is(Swap, 0, 0).reading(n); break;

    case BINARY_OP: d.is(Binary, 2, 1, binary).operating(); break;
    case UNARY_NEGATIVE: d.is(Negate, 1, 1, unary<PyNumber_Negative>); break;
    case UNARY_INVERT: d.is(Invert, 1, 1, unary<PyNumber_Invert>); break;
    case UNARY_NOT: d.is(Not, 1, 1); break;
    case TO_BOOL: d.is(ToBool, 1, 1, to_bool).boolean(); break;
    case COMPARE_OP:
      d.is(Compare, 2, 1, compare).with_arg(n >> 5).with_second(n >> 4 & 1);
      if (n & 16) d.boolean();
      break;
    case IS_OP: d.is(Is, 2, 1); break;
    case CONTAINS_OP: d.is(Contains, 2, 1, contains).boolean(); break;
    case CALL_INTRINSIC_1: decode_intrinsic(d); break;
    case CALL_INTRINSIC_2: d.generic(intrinsic2, 2, 1); break;

    case STORE_SUBSCR: d.is(StoreSubscript, 3, 0, store_subscript); break;
    case DELETE_SUBSCR: d.is(Opcode::DeleteSubscript, 2, 0, delete_subscript); break;
    case BINARY_SLICE: d.is(Slice, 3, 1, load_slice); break;
    case STORE_SLICE: d.is(StoreSlice, 4, 0, store_slice); break;
    case BUILD_TUPLE: d.is(BuildTuple, n, 1); break;
    case BUILD_LIST: d.is(BuildList, n, 1); break;
    case BUILD_SLICE: d.is(BuildSlice, n, 1); break;
    case BUILD_MAP: d.is(BuildMap, 2 * n, 1, build_map); break;
    case BUILD_SET: d.is(BuildSet, n, 1, build_set).releasing_forward(); break;
    case BUILD_STRING: d.is(BuildString, n, 1, build_string); break;
    case LIST_APPEND: d.is(ListAppend, 1, 0, list_append).reading(n + 1); break;
    case LIST_EXTEND: d.is(ListExtend, 1, 0, list_extend).reading(n + 1); break;
    case SET_ADD: d.is(SetAdd, 1, 0, set_add).reading(n + 1); break;
    case SET_UPDATE: d.generic(set_update, 1, 0).reading(n + 1); break;
    case MAP_ADD: d.is(MapAdd, 2, 0, map_add).reading(n + 2); break;
    case DICT_UPDATE: d.generic(dict_update, 1, 0).reading(n + 1); break;
    case DICT_MERGE: d.is(DictMerge, 1, 0, dict_merge).reading(n + 4); break;
    case UNPACK_SEQUENCE: d.is(Unpack, 1, n, unpack); break;
    case UNPACK_EX:
      d.generic(unpack, 1, (n & 255) + 1 + (n >> 8)).with_arg(n & 255).with_second(n >> 8);
      break;
    case CONVERT_VALUE: d.generic(convert_value, 1, 1); break;
    case FORMAT_SIMPLE: d.is(Format, 1, 1, format); break;
    case FORMAT_WITH_SPEC: d.is(Format, 2, 1, format); break;
    case GET_ITER: d.is(GetIter, 1, 1, unary<PyObject_GetIter>); break;
    case GET_LEN: d.is(MatchLength, 0, 1, get_length).reading(1); break;
    case MATCH_CLASS: d.is(MatchClass, 3, 1, match_class); break;
    case MATCH_KEYS: d.generic(match_keys, 0, 1).reading(2); break;
    case MATCH_MAPPING:
      d.is(MatchKind, 0, 1, has_type_flag).reading(1).with_arg(Py_TPFLAGS_MAPPING).boolean();
      break;
    case MATCH_SEQUENCE:
      d.is(MatchKind, 0, 1, has_type_flag).reading(1).with_arg(Py_TPFLAGS_SEQUENCE).boolean();
      break;

    case LOAD_ATTR:
      (n & 1 ? d.is(LoadMethod, 1, 2, load_method) : d.is(LoadAttr, 1, 1, load_attr)).named(n >> 1);
      break;
    case STORE_ATTR: d.is(StoreAttr, 2, 0, store_attr).named(n); break;
    case DELETE_ATTR: d.generic(delete_attr, 1, 0).named(n); break;
    case LOAD_SUPER_ATTR: d.is(LoadSuper, 3, 1 + (n & 1), load_super).named(n >> 2); break;

    case CALL: d.is(Call, n + 2, 1, call_borrowing); break;
    case CALL_KW: d.is(CallKeywords, n + 3, 1, call_borrowing); break;
    case MAKE_FUNCTION: d.is(MakeFunction, 1, 1, make_function); break;
    case SET_FUNCTION_ATTRIBUTE: d.is(SetFunctionAttribute, 2, 1, set_function_attribute); break;
    case RETURN_GENERATOR: d.is(MakeGenerator, 0, 1); break;

    case JUMP_FORWARD: d.is(Jump, 0, 0).to(d.end + n); break;
    case JUMP_BACKWARD: d.is(Loop, 0, 0).to(d.end - n); break;
    case JUMP_BACKWARD_NO_INTERRUPT: d.is(Jump, 0, 0).to(d.end - n); break;
    case POP_JUMP_IF_FALSE: d.is(JumpIfFalse, 1, 0).to(d.end + n); break;
    case POP_JUMP_IF_TRUE: d.is(JumpIfTrue, 1, 0).to(d.end + n); break;
    case POP_JUMP_IF_NONE: d.is(JumpIfNone, 1, 0).to(d.end + n); break;
    case POP_JUMP_IF_NOT_NONE: d.is(JumpIfNotNone, 1, 0).to(d.end + n); break;
    case FOR_ITER: d.is(ForIter, 0, 1, next_item).reading(1 + kCursor).stepping().to(d.end + n + 1); break;
    case RETURN_VALUE: d.is(Return, 1, 0); break;

    case YIELD_VALUE: d.is(Yield, 1, 1); break;
    case SEND: d.is(Send, 1, 1, send).reading(2 + kCursor).stepping().to(d.end + n); break;
    case GET_AWAITABLE: d.is(GetAwaitable, 1, 1, get_awaitable).with_second(1); break;
    case GET_AITER: d.generic(get_async_iterator, 1, 1); break;
    case GET_ANEXT: d.generic(get_async_next, 0, 1).reading(1); break;
    case END_ASYNC_FOR: d.generic(end_async_for, 2, 0).reraising(); break;
    case CLEANUP_THROW: d.generic(cleanup_throw, 3 + kCursor, 2 + kCursor).reraising(); break;

    case RAISE_VARARGS: n ? d.is(Raise, n, 0, raise) : d.is(Raise, 0, 0, raise_again).reraising(); break;
    case RERAISE: d.is(Raise, 1, 0, reraise).reading(n + 1).reraising(); break;
    case PUSH_EXC_INFO: d.generic(push_handled, 1, 2); break;
    case POP_EXCEPT: d.generic(pop_handled, 1, 0); break;
    case CHECK_EXC_MATCH: d.generic(match_exception, 1, 1).reading(2).boolean(); break;
    case CHECK_EG_MATCH: d.generic(match_exception_group, 2, 2); break;
    case WITH_EXCEPT_START: d.generic(exit_with_error, 0, 1).reading(release::kWithExitOperands); break;
    // Only the first instruction of a module or class body, which is never entered at the top.
    case SETUP_ANNOTATIONS: d.is(Nop, 0, 0); break;
    default: break;
  }
}
// clang-format on

// The last cache entry of the instruction before stands for the pushing of the cursor.
void add_cursor(Bytecode& out, int unit) {
  out.index_at[unit] = static_cast<int>(out.instructions.size());
  out.instructions.push_back({.opcode = Opcode::PushNull,
                              .is_implied = true,
                              .pushes = 1,
                              .start = unit,
                              .offset = unit - 1});
}

bool read_instructions(PyCodeObject* code, Bytecode& out) {
  // This copy has neither specialized nor instrumented opcodes, and its caches are zero.
  Ref bytes(PyCode_GetCode(code));
  if (!bytes) {
    PyErr_Clear();
    return false;
  }
  const auto* units = reinterpret_cast<const _Py_CODEUNIT*>(PyBytes_AS_STRING(bytes.get()));
  int count = code_units(code);
  out.index_at.resize(count);
  out.instructions.reserve(
      std::count_if(units, units + count, [](_Py_CODEUNIT unit) { return unit.op.code != CACHE; }));
  for (int at = 0; at < count;) {
    Instruction instruction{.forward_release = !release::kReleasesBackwards, .start = at};
    uint32_t arg = units[at].op.arg;
    while (units[at].op.code == EXTENDED_ARG && at + 1 < count) arg = arg << 8 | units[++at].op.arg;
    if (arg > 1 << 24) return false;
    instruction.offset = at++;
    instruction.arg = static_cast<int>(arg);
    while (at < count && units[at].op.code == CACHE) at++;
    Decoding decoding{code, units[instruction.offset].op.code, instruction.arg, at, instruction};
    if (!release::decode(decoding)) decode_shared(decoding);
    if (instruction.opcode == Opcode::Unsupported) return false;
    for (Opcode lookup :
         {Opcode::LoadGlobal, Opcode::LoadMethod, Opcode::LoadSuper, Opcode::LoadSpecial}) {
      instruction.gives_self |= instruction.opcode == lookup;
    }
    instruction.gives_self |= release::kCursorSlots && decoding.opcode == CLEANUP_THROW;
    instruction.is_shielded = release::kShieldsEntering && !out.instructions.empty() &&
                              out.instructions.back().opcode == Opcode::LoadSpecial;
    std::fill(&out.index_at[instruction.start], out.index_at.data() + at, out.instructions.size());
    out.instructions.push_back(instruction);
    if (release::kCursorSlots && decoding.opcode == GET_ITER) add_cursor(out, at - 1);
  }
  for (Instruction& instruction : out.instructions) {
    if (instruction.target >= count || instruction.target < -1) return false;
    if (instruction.target >= 0) instruction.target = out.index_at[instruction.target];
    if (instruction.opcode != Opcode::ForIter) continue;
    Instruction& pop = out.instructions[instruction.target];
    if (pop.opcode != Opcode::Pop) continue;
    pop.arg = out.index_at[instruction.start];
    pop.ends_loop = true;
    if (release::kLoopDropsIterator) pop.offset = instruction.offset;
  }
  return true;
}

bool read_handlers(PyCodeObject* code, Bytecode& out) {
  std::string_view table(PyBytes_AS_STRING(code->co_exceptiontable),
                         PyBytes_GET_SIZE(code->co_exceptiontable));
  // Six bits a byte, most significant first; the next bit says that more follow.
  auto number = [&] {
    uint32_t value = 0;
    for (bool more = true; more && !table.empty(); table.remove_prefix(1)) {
      value = value << 6 | (table[0] & 63);
      more = table[0] & 64;
    }
    return value;
  };
  while (!table.empty()) {
    uint32_t start = number();
    uint32_t end = start + number();
    uint32_t handler = number();
    uint32_t depth = number();
    if (start >= end || end > out.index_at.size() || handler >= out.index_at.size()) return false;
    for (int i = out.index_at[start]; i <= out.index_at[end - 1]; i++) {
      out.instructions[i].handler = out.index_at[handler];
      out.instructions[i].handler_depth = static_cast<int>(depth >> 1);
      out.instructions[i].keeps_position = depth & 1;
    }
  }
  return true;
}

bool find_depths(PyCodeObject* code, Bytecode& out) {
  constexpr int kCursorBits = 64;
  std::vector<int> work;
  auto reach = [&](size_t index, int depth, uint64_t cursors) {
    if (index >= out.instructions.size() || depth > code->co_stacksize) return false;
    Instruction& next = out.instructions[index];
    if (next.depth < 0 || cursors & ~next.cursors) work.push_back(static_cast<int>(index));
    if (next.depth < 0) next.depth = depth;
    next.cursors |= cursors;
    return next.depth == depth;
  };
  if (!reach(0, 0, 0)) return false;
  while (!work.empty()) {
    int index = work.back();
    work.pop_back();
    const Instruction& at = out.instructions[index];
    int after = at.depth - at.pops + at.pushes;
    if (at.reads > at.depth || (at.is_implied && at.depth >= kCursorBits)) return false;
    auto below = [&](int depth) {
      return depth < kCursorBits ? at.cursors & ((uint64_t{1} << depth) - 1) : at.cursors;
    };
    uint64_t cursors = below(at.depth - at.pops) | (at.is_implied ? uint64_t{1} << at.depth : 0);
    if (at.opcode == Opcode::Swap && at.arg > 0 && at.depth <= kCursorBits) {
      uint64_t ends = uint64_t{1} << (at.depth - 1) | uint64_t{1} << (at.depth - at.arg);
      if (std::has_single_bit(cursors & ends)) cursors ^= ends;
    }
    bool consistent =
        (!at.falls_through() || reach(index + 1, after, cursors)) &&
        (at.target < 0 ||
         reach(at.target, at.opcode == Opcode::ForIter ? at.depth : after, cursors)) &&
        (at.handler < 0 ||
         reach(at.handler, at.handler_depth + at.keeps_position + 1, below(at.handler_depth)));
    if (!consistent) return false;
  }
  return true;
}

}  // namespace

std::optional<Bytecode> decode(PyCodeObject* code) {
  Bytecode out;
  if (is_immortal(as_object(code)) || code->_co_firsttraceable >= code_units(code) ||
      !read_instructions(code, out) || !read_handlers(code, out) || !find_depths(code, out)) {
    return std::nullopt;
  }
  int flags = code->co_flags;
  out.locals = code->co_nlocalsplus;
  out.parameters = code->co_argcount + code->co_kwonlyargcount + (flags & CO_VARARGS ? 1 : 0) +
                   (flags & CO_VARKEYWORDS ? 1 : 0);
  out.free_variables = code->co_nfreevars;
  out.first_traced = out.index_at[code->_co_firsttraceable];
  for (int i = 0; const Instruction& at : out.instructions) {
    if (at.opcode == Opcode::GetIter && i < out.first_traced && out.parameters) out.opening = i;
    out.borrows_constants |= release::kBorrowsConstants && at.opcode == Opcode::LoadConst &&
                             !is_immortal(at.object) && !PyCode_Check(at.object);
    i++;
  }
  out.is_function = flags & CO_OPTIMIZED;
  out.is_generator = flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR);
  return out;
}

int code_units(PyCodeObject* code) { return static_cast<int>(Py_SIZE(code)); }

void* address_of_unit(PyCodeObject* code, int offset) { return _PyCode_CODE(code) + offset; }

PyObject* local_name(PyCodeObject* code, int local) {
  return PyTuple_GET_ITEM(code->co_localsplusnames, local);
}

bool is_cell_variable(PyCodeObject* code, int local) {
  return _PyLocals_GetKind(code->co_localspluskinds, local) & CO_FAST_CELL;
}

}  // namespace ktjit::cpython
