// Calls of C functions that ctypes has declared. Such a call is an escape, because the function may
// call back and other threads may run, but its arguments and its result need no objects.
#include "cpython/interpreter/monitoring.h"
#include "jit/frontend/foreign/ctypes.h"

namespace ktjit::frontend {
namespace {

using cpython::CCaller;
using cpython::CFunction;
using cpython::CSignature;
using cpython::CType;
using Kind = CType::Kind;

constexpr int kProfiledArguments = 3;

int64_t bits_of_single(double value) { return std::bit_cast<uint32_t>(static_cast<float>(value)); }

const ir::Helper kBitsOfSingle =
    helper<bits_of_single>({.name = "bits_of_single", .traits = ir::kValue});
const ir::Helper kAddressArgument = helper<cpython::address_argument>({.name = "address_argument"});
// From 3.14 on, an audit hook hears of every call.
const ir::Helper kIsAudited = helper<cpython::monitoring::is_audited>({.name = "is_audited"});
const ir::Helper kPrivateErrno = helper<cpython::private_errno>({.name = "private_errno"});

bool is_address(const CType& kind) {
  return kind.code == 'P' || kind.code == 'z' || kind.kind == Kind::Pointer ||
         kind.kind == Kind::Array;
}

bool is_number(const CType& kind) { return kind.code == '?' || element_coded(kind.code); }
bool is_floating(const CType& kind) { return kind.code == 'd' || kind.code == 'f'; }

// The one signature that the profile has, if all its classes are still alive.
const CSignature* seen_signature(Builder& b) {
  const ktree::Few<jit::Target>& targets = b.targets();
  if (targets.count != 1 || targets.items[0].kind != jit::Target::Kind::Foreign) return nullptr;
  const jit::ForeignTarget& target = b.frame->unit.foreign_targets[targets.items[0].id];
  bool alive = std::ranges::all_of(target.classes, [&](ktree::NodeId id) {
    ktree::ClassNode* node = id ? b.tree.class_node(id) : nullptr;
    return !id || (node && b.depend_on_class(node->type));
  });
  return alive ? &target.signature : nullptr;
}

std::optional<CCaller::Result> result_kind(Builder& b, const CSignature& signature) {
  using enum CCaller::Result;
  if (signature.result == Py_None) return Word;
  CType kind = rely_on_c_type(b, as<PyTypeObject>(signature.result));
  if (kind.kind != Kind::Pointer && !kind.unwraps) return std::nullopt;
  if (is_address(kind)) return Object;
  if (!is_number(kind)) return std::nullopt;
  return kind.code == 'd' ? Double : kind.code == 'f' ? Single : Word;
}

// No watcher reports an assignment to `argtypes`, `restype` or `errcheck`.
void guard_signature(Builder& b, Instr* function, const CSignature& signature) {
  auto word = [&](Instr* object, int offset) {
    return b.load(Rep::Int, {object, offset, heap::kWorld});
  };
  auto expect = [&](Instr* value, const void* expected) {
    b.guard(Cond::Eq, value, b.address(expected), Reason::Type);
  };
  Instr* extras = b.integer(0);
  for (int offset : {offsetof(CFunction, result_check), offsetof(CFunction, error_check),
                     offsetof(CFunction, directions)}) {
    extras = b.arithmetic(Op::Or, extras, word(function, offset));
  }
  expect(extras, nullptr);
  expect(word(function, offsetof(CFunction, result)),
         signature.has_own_result ? signature.result : nullptr);
  Instr* converters = word(function, offsetof(CFunction, converters));
  if (!signature.has_own_parameters) return expect(converters, nullptr);
  b.guard(Cond::Ne, converters, b.integer(0), Reason::Type);
  b.guard(Cond::Eq, word(converters, layout.size), b.integer(signature.count), Reason::Type);
  for (int i = 0; i < signature.count; i++) {
    Instr* converter = word(converters, layout.tuple_items + 8 * i);
    expect(word(converter, layout.type), &PyCMethod_Type);
    expect(word(converter, layout.builtin_definition), signature.parameters[i].converter);
    expect(word(converter, layout.builtin_self), signature.parameters[i].type);
  }
}

// The low bits of a register, as an int of this C type.
Instr* cut_to(Builder& b, const Element& element, Instr* raw) {
  if (element.width == ir::Width::Word || raw->range.within(element.low, element.high)) return raw;
  if (!element.low) return b.arithmetic(Op::And, raw, b.integer(element.high));
  Instr* spare = b.integer(64 - (8 << ir::log2_size(element.width)));
  return b.arithmetic(Op::Sar, b.arithmetic(Op::Shl, raw, spare), spare);
}

Instr* address_argument(Builder& b, Value* value, PyTypeObject* declared, const CType& kind) {
  if (kind.code == 'P' && value->type == &PyLong_Type) {
    if (Instr* raw = index_operand(b, value, -1)) return raw;
  }
  if (kind.code && value->type == &PyBytes_Type) {
    return b.arithmetic(Op::Add, b.box(value), b.integer(layout.bytes_data));
  }
  Instr* address =
      b.call(kAddressArgument, {b.box(value), b.address(declared), b.integer(kind.code)});
  b.guard(Cond::Ne, address, b.integer(cpython::kNoAddress));
  return address;
}

Instr* number_argument(Builder& b, Value* value, PyTypeObject* declared, const CType& kind) {
  if (value->type == declared) value = c_value_of(b, value, kind);
  Instr* raw = value->type ? raw_c_value(b, kind.code, value, 0) : nullptr;
  if (!raw || kind.code == 'd' || kind.code == '?') return raw;
  return kind.code == 'f' ? b.call(kBitsOfSingle, {raw})
                          : cut_to(b, *element_coded(kind.code), raw);
}

Instr* argument(Builder& b, int index, PyTypeObject* declared, const CType& kind) {
  Value* value = b.operand(index + 2);
  if (index < kProfiledArguments) {
    b.type_of(value, index + 1);
  } else if (!value->type && !value->shape && is_number(kind)) {
    b.guard_type(value, is_floating(kind)  ? &PyFloat_Type
                        : kind.code == '?' ? &PyBool_Type
                                           : &PyLong_Type);
  }
  if (!b.alive()) return nullptr;
  return (is_address(kind) ? address_argument : number_argument)(b, value, declared, kind);
}

Value* result_value(Builder& b, const CSignature& signature, Instr* raw) {
  if (signature.result == Py_None) return b.constant(Py_None);
  if (raw->rep != Rep::Int) return raw->rep == Rep::Object ? b.object(raw) : b.number(raw);
  char code = cpython::c_type_of(as<PyTypeObject>(signature.result)).code;
  if (code == '?') {
    return b.boolean(b.compare(Cond::Ne, cut_to(b, *element_coded('B'), raw), b.integer(0)));
  }
  const Element& element = *element_coded(code);
  Value* number = b.number(cut_to(b, element, raw));
  if (element.width != ir::Width::Word || element.low) return number;
  return b.virtual_object({Shape::Kind::Unsigned, &PyLong_Type}, {&number, 1});
}

// The operands stay on the stack during the call, which keeps the memory of its pointers alive.
void make_call(Builder& b, const CSignature& signature, CCaller::Result kind,
               std::vector<Instr*> words, std::vector<Instr*> reals) {
  using enum CCaller::Result;
  Instr* saved = signature.swaps_errno ? b.call(kPrivateErrno, {}) : b.integer(0);
  if (signature.swaps_errno) b.guard(Cond::Ne, saved, b.integer(0));
  CCaller caller =
      cpython::c_caller(kind, static_cast<int>(words.size()), static_cast<int>(reals.size()));
  words.resize(caller.words, b.integer(0));
  reals.resize(caller.reals, b.integer(0));
  words.insert(words.end(), reals.begin(), reals.end());
  words.insert(words.begin(), {b.operand(0)->object, b.integer(signature.holds_gil), saved});
  auto* helper = b.arena.make<ir::Helper>(
      ir::Helper{.name = "foreign",
                 .address = caller.address,
                 .result = kind == Object ? Rep::Object
                           : kind == Word ? Rep::Int
                                          : Rep::Float,
                 .traits = static_cast<uint16_t>(ir::kEscapes | (kind == Object ? ir::kOwned : 0)),
                 .array_from = 3});
  b.sync();
  Instr* raw = b.call(*helper, words);
  Instr* succeeded = raw;
  if (kind != Object) {
    Instr* error = b.load(Rep::Int, {b.graph.thread(), cpython::kThreadError, heap::kWorld});
    succeeded = b.compare(Cond::Eq, error, b.integer(0));
  }
  std::vector<Value*> dropped = b.pop(b.at().pops);
  if (!b.at().forward_release) std::ranges::reverse(dropped);
  b.drop(dropped);
  b.check_error(succeeded);
  Value* result = result_value(b, signature, raw);
  b.push(result);
  int next = b.frame->index + 1;
  b.resume(succeeded, next, true);
  // A size is a plain int, and only a hash is likely to need the top bit.
  if (!result->shape || b.site().trouble) return;
  b.guard_that(b.compare(Cond::Ge, raw, b.integer(0)), Reason::Case,
               b.state(ir::State::Mode::Run, {next}));
  b.pop();
  b.push(b.number(b.narrow(raw, {0, INT64_MAX})));
}

}  // namespace

bool lower_foreign_call(Builder& b) {
  const CSignature* seen = b.at().opcode == Opcode::Call ? seen_signature(b) : nullptr;
  if (!seen || seen->count != b.at().arg) return false;
  const CSignature signature = *seen;
  std::optional<CCaller::Result> result = result_kind(b, signature);
  std::vector<CType> kinds;
  for (const CSignature::Parameter& parameter :
       std::span(signature.parameters).first(seen->count)) {
    kinds.push_back(rely_on_c_type(b, parameter.type));
    if (!is_address(kinds.back()) && !is_number(kinds.back())) return false;
  }
  PyTypeObject* root = rely_on_c_type(b, signature.type).root;
  if (!result || !root || std::ranges::count_if(kinds, is_floating) > CSignature::kMaxReals ||
      !b.depend_on_instances(signature.type) ||
      !inherits(b, signature.type, root, KTJIT_NAME("__call__"))) {
    return false;
  }
  for (int i = 0; i < std::min(signature.count, kProfiledArguments); i++) {
    if (is_number(kinds[i]) && split_by_class(b, signature.count - 1 - i, i + 1, b.frame->index))
      return true;
  }
  b.guard_type(b.operand(0), signature.type);
  if (!b.alive()) return true;
  b.guard(Cond::Eq, b.call(kIsAudited, {}), b.integer(0), Reason::Type);
  guard_signature(b, b.box(b.operand(0)), signature);
  std::vector<Instr*> words;
  std::vector<Instr*> reals;
  for (int i = 0; i < signature.count; i++) {
    Instr* raw = argument(b, i, signature.parameters[i].type, kinds[i]);
    if (!raw) return !b.alive();
    (is_floating(kinds[i]) ? reals : words).push_back(raw);
  }
  if (b.alive()) make_call(b, signature, *result, std::move(words), std::move(reals));
  return true;
}

}  // namespace ktjit::frontend
