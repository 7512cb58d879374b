// Calls of known Python functions. Arguments are bound here, at compile time. The callee is then
// inlined, or called as a quiet version with no frames at all, or called through its entry.
#include "cpython/interpreter/calls.h"
#include "jit/frontend/lowering.h"
#include "jit/limits.h"

namespace ktjit::frontend {
namespace {

using ir::Continuation;
using Kind = Shape::Kind;

// A small recursive function is inlined into itself, which halves its calls each time.
constexpr int kMaxRecursiveCallee = 40;
constexpr int kMaxRecursiveCopies = 3;
constexpr int kTrivialCallee = 16;
// A callee that escapes needs its frame anyway, and one that is seldom called saves little.
constexpr int kMaxNeedyCallee = 28;
constexpr size_t kMaxRawFloats = 8;

Value* default_for(Builder& b, Value* function, const Unit& unit, int parameter) {
  int positional = unit.code->co_argcount;
  if (function->shape) {
    auto defaults = parameter < positional ? known_items(b, function->fields[3]) : std::nullopt;
    size_t from_end = positional - parameter;
    return defaults && from_end <= defaults->size() ? (*defaults)[defaults->size() - from_end]
                                                    : nullptr;
  }
  if (!function->constant || !b.depend(b.tree.function_node(function->constant).defaults)) {
    return nullptr;
  }
  PyObject* value = cpython::default_of(function->constant, parameter);
  if (!value || parameter < positional) return value ? b.constant(value) : nullptr;
  // The dict of keyword-only defaults can be changed in place.
  ktree::Namespace* space = b.tree.module_node(PyFunction_GET_KW_DEFAULTS(function->constant));
  return space ? read_name(b, *space, cpython::local_name(unit.code, parameter)) : nullptr;
}

std::optional<std::vector<Value*>> bind(Builder& b, const Invocation& call) {
  PyCodeObject* code = call.unit->code;
  int positional = static_cast<int>(call.arguments.size() - call.names.size());
  cpython::Binding binding;
  if (!cpython::plan_binding(code, positional, call.names, binding)) return std::nullopt;
  std::vector<Value*> parameters;
  for (int i = 0; i < binding.named; i++) {
    int source = binding.sources[i];
    parameters.push_back(source == cpython::Binding::kDefault
                             ? default_for(b, call.function, *call.unit, i)
                             : call.arguments[source]);
    if (!parameters.back()) return std::nullopt;
  }
  if (code->co_flags & CO_VARARGS) {
    parameters.push_back(tuple_of(
        b, Values(call.arguments).subspan(binding.extra_from, positional - binding.extra_from)));
  }
  if (code->co_flags & CO_VARKEYWORDS) {
    std::vector<Value*> fields;
    for (size_t k = 0; k < call.names.size(); k++) {
      if (!(binding.extra_keywords >> k & 1)) continue;
      fields.push_back(b.constant(call.names[k]));
      fields.push_back(call.arguments[positional + k]);
    }
    parameters.push_back(b.virtual_object({Kind::Dict, &PyDict_Type}, fields));
  }
  return parameters;
}

// Takes the instruction's operands off the stack. What is neither passed on nor kept cannot die of
// that: it is a constant, a virtual container of the arguments, or held elsewhere.
void begin_call(Builder& b, const Invocation& call) {
  b.pop(b.at().pops);
  if (call.first_result) b.push(call.first_result);
  for (Value* value : call.kept) b.push(value);
  b.frame->continuation = call.continuation;
  b.frame->operands = static_cast<int>(call.kept.size());
}

// What the waiting instruction leaves on the stack, and the operands that it lets go of.
std::vector<Value*> end_call(Builder& b, Value* result) {
  std::vector<Value*> operands = b.pop(std::exchange(b.frame->operands, 0));
  Continuation continuation = std::exchange(b.frame->continuation, Continuation::Push);
  if (continuation == Continuation::Init) b.push(operands.back());
  if (continuation == Continuation::Operator && b.at().opcode == Opcode::Contains && b.at().arg) {
    result = b.boolean(b.negate(b.raw_int(result)));
  }
  // None stands for the finished coroutine, which the next instruction drops.
  if (continuation == Continuation::Await) {
    b.push(b.constant(Py_None));
    if (b.frame->unit.bytecode.awaiting(b.frame->index)->cursor) b.push(b.absent());
  }
  if (continuation != Continuation::Init && continuation != Continuation::Discard) b.push(result);
  if (!b.at().forward_release) std::ranges::reverse(operands);
  operands.insert(operands.begin(), result);
  return operands;
}

int after_call(const Activation& caller) {
  return caller.continuation == Continuation::Await
             ? caller.unit.bytecode.awaiting(caller.index)->target
             : caller.index + 1;
}

// The callee is about to return. Anything unusual is left to the exit's own continuation.
void guard_result(Builder& b, Value* result) {
  const Activation& caller = *b.frame->caller;
  const Instruction& waiting = caller.instruction();
  auto guard_type = [&](PyTypeObject* type) {
    size_t first = b.path.block->instrs.size();
    ir::Block* block = b.path.block;
    b.guard_type(result, type);
    for (Instr* guard : std::span(block->instrs).subspan(first)) guard->reason = Reason::Result;
  };
  if (caller.continuation == Continuation::Init) return guard_type(Py_TYPE(Py_None));
  if (caller.continuation != Continuation::Operator) return;
  if (waiting.opcode == Opcode::Call || waiting.opcode == Opcode::CallKeywords) {
    const Value* type = b.path.slots[b.frame->base - caller.operands].value;
    return type->constant ? guard_type(as<PyTypeObject>(type->constant)) : b.exit(Reason::Result);
  }
  if (waiting.gives_bool) return guard_type(&PyBool_Type);
  if (result->constant == Py_NotImplemented || result->type == Py_TYPE(Py_NotImplemented)) {
    return b.exit(Reason::Result);
  }
  if (!result->type && !result->shape) {
    b.guard(Cond::Ne, result->object, b.immortal(Py_NotImplemented), Reason::Result);
  }
}

void inline_call(Builder& b, const Invocation& call, Values parameters) {
  Unit& unit = *call.unit;
  b.inlined += std::max(unit.sites_seen - kTrivialCallee / 2, 1);
  Activation callee{
      .unit = unit, .caller = b.frame, .depth = b.frame->depth + 1, .base = b.path.slots.size()};
  enter_namespaces(b, callee);
  b.push(call.function);
  for (Value* value : parameters) b.push(value);
  for (int i = unit.bytecode.parameters; i < unit.bytecode.locals; i++) b.push(b.absent());
  uint64_t outer = b.enter_context(uint64_t{unit.id} << 32 | b.frame->index);
  b.run(callee);
  b.context = outer;
  b.frame->continuation = Continuation::Push;
  b.frame->operands = 0;
  b.merge(callee.returns);
}

jit::Signature signature_for(Builder& b, Values parameters) {
  jit::Signature signature;
  size_t floats = 0;
  for (Value* value : parameters) {
    // A number that the caller can still see has to be the same object in the callee.
    bool alone =
        value->is_number() && value->type != &PyBool_Type &&
        (!value->has_identity() || (!value->object && std::ranges::count(parameters, value) == 1 &&
                                    !b.is_reachable(value, b.path.slots.size() - b.at().pops)));
    if (alone && (value->type == &PyLong_Type || floats++ < kMaxRawFloats)) {
      signature.push_back({value->raw->rep});
    } else {
      ktree::ClassNode* node = value->type ? b.tree.class_node(value->type) : nullptr;
      signature.push_back({Rep::Object, node ? node->id : 0});
    }
  }
  return signature;
}

std::optional<jit::QuietVersion> quiet_version(Builder& b, Unit& unit, jit::Signature& signature) {
  const Request& own = b.request;
  auto accepts = [](const jit::Parameter& wanted, const jit::Parameter& given) {
    return wanted == given || wanted == jit::Parameter{};
  };
  auto is_own = [&] {
    return own.kind == Request::Kind::Quiet && &own.unit == &unit &&
           std::ranges::equal(own.signature, signature, accepts);
  };
  if (unit.escapes) return std::nullopt;
  for (int attempt = 0; attempt < 2; attempt++) {
    if (is_own())
      return signature = own.signature, jit::QuietVersion{nullptr, b.assumptions.result, nullptr};
    if (auto version = b.environment.quiet_version(unit, signature)) return version;
    signature.assign(signature.size(), {});
  }
  // The version that takes any arguments can serve this call of itself.
  unit.needs_generality |= own.kind == Request::Kind::Quiet && &own.unit == &unit;
  return std::nullopt;
}

std::vector<Instr*> pass(Builder& b, const Invocation& call, Values parameters,
                         const jit::Signature& signature) {
  std::vector<Instr*> inputs{b.box(call.function)};
  for (size_t i = 0; i < parameters.size(); i++) {
    bool raw = !signature.empty() && signature[i].rep != Rep::Object;
    inputs.push_back(raw ? parameters[i]->raw : b.box(parameters[i]));
  }
  return inputs;
}

// The function stays on the stack during the call, below the operands that are kept.
void call_quietly(Builder& b, Invocation& call, Values parameters, const jit::Signature& signature,
                  const jit::QuietVersion& version) {
  if (version.valid) b.depend(*version.valid);
  // A tree that is built from its root is allocated in that order, for the collector's sake.
  for (size_t slot = b.frame->local(0); call.unit == &b.frame->unit && slot < b.frame->stack();
       slot++) {
    if (b.path.slots[slot].value->is(Kind::Instance)) b.box(b.path.slots[slot].value);
  }
  b.exiting(b.graph.make(Op::Poll, Rep::None), Reason::Service);
  Instr* instr = b.graph.make(Op::CallQuiet, version.result, pass(b, call, parameters, signature));
  call.kept.insert(call.kept.begin(), call.function);
  begin_call(b, call);
  instr->imm = reinterpret_cast<int64_t>(version.code);
  instr->offset = b.frame->depth + 1 - b.path.pushed;
  instr->heap = heap::kAll & ~(heap::kWorld | heap::kFrames);
  b.exiting(instr, Reason::Callee, b.state(ir::State::Mode::Return, {}));
  int next = after_call(*b.frame);
  b.release(end_call(b, instr->rep == Rep::Object ? b.object(instr) : b.number(instr)), {next});
}

void call_loudly(Builder& b, Invocation& call, Values parameters) {
  Instr* instr = b.graph.make(Op::CallLoud, Rep::Object, pass(b, call, parameters, {}));
  instr->imm = reinterpret_cast<int64_t>(&call.unit->entry);
  call.kept.insert(call.kept.begin(), call.function);
  begin_call(b, call);
  b.sync();
  b.escape(instr);
  b.frame->operands = 0;
  b.drop(b.pop(static_cast<int>(call.kept.size())));
  b.check_error(instr);
  b.push(b.object(instr));
  b.resume(instr, b.frame->index + 1, true);
}

// C code can give a function another entry, and no watcher hears of it.
void guard_entry(Builder& b, Value* function) {
  guard_interpreter(b);
  if (function->shape) return;
  Instr* entry = b.load(Rep::Int, {b.box(function), layout.function.entry, heap::kWorld});
  auto is = [&](vectorcallfunc known) {
    return b.compare(Cond::Eq, entry, b.address(reinterpret_cast<void*>(known)));
  };
  b.guard_that(b.arithmetic(Op::Or, is(found.stock_vectorcall), is(found.own_vectorcall)),
               Reason::Type);
}

// A coroutine that is awaited at once and never escapes needs no object, and is just a call.
bool can_await_as_call(const Builder& b, const Invocation& call) {
  const Unit& unit = *call.unit;
  const Instruction* send = b.frame->unit.bytecode.awaiting(b.frame->index);
  return send && unit.code->co_flags & CO_COROUTINE && unit.fuses && !unit.often_escapes &&
         unit.sites_seen && call.continuation == Continuation::Push && call.kept.empty() &&
         !call.first_result;
}

bool can_inline(Builder& b, const Unit& unit, bool awaited = false) {
  if (!b.request.inline_calls || b.frame->depth + 1 >= jit::kMaxInlineDepth) return false;
  // All that a call of a generator function does is to make the generator.
  if (unit.bytecode.is_generator && !awaited) return true;
  int copies = 0;
  for (const Activation* frame = b.frame; frame; frame = frame->caller)
    copies += &frame->unit == &unit;
  int size = unit.sites_seen;
  if (!size || unit.complete || std::ssize(unit.sites) > 8 * jit::kMaxInlinedCallee) return false;
  if (copies)
    return size <= kMaxRecursiveCallee && copies < kMaxRecursiveCopies &&
           b.request.kind == Request::Kind::Quiet && b.inlined < jit::kMaxInlinedTotal / 4;
  bool worthwhile = !unit.often_escapes && b.frame->unit.runs_often(b.frame->index);
  if (size > (!b.has_room() ? kTrivialCallee : !worthwhile ? kMaxNeedyCallee : size)) return false;
  int budget = size <= kTrivialCallee ? 2 * jit::kMaxInlinedTotal : jit::kMaxInlinedTotal;
  return size <= jit::kMaxInlinedCallee && b.inlined + size <= budget;
}

}  // namespace

bool invoke(Builder& b, Invocation& call) {
  Unit& unit = *call.unit;
  bool inlines = can_inline(b, unit);
  bool simple = call.continuation == Continuation::Push;
  if (!unit.bytecode.is_function || (!simple && (!inlines || b.site().trouble)) ||
      !b.depend_on_unit(unit)) {
    return false;
  }
  std::optional<std::vector<Value*>> parameters = bind(b, call);
  if (!parameters) return false;
  guard_entry(b, call.function);
  if (!b.alive()) return true;
  bool awaited = can_await_as_call(b, call);
  bool inlines_body = awaited && can_inline(b, unit, true);
  jit::Signature signature;
  std::optional<jit::QuietVersion> version;
  if (unit.bytecode.is_generator ? awaited && !inlines_body : !inlines) {
    signature = signature_for(b, *parameters);
    version = quiet_version(b, unit, signature);
  }
  if (inlines_body || (awaited && version)) call.continuation = Continuation::Await;
  if (version || !inlines) b.exiting(b.graph.make(Op::CheckStack, Rep::None), Reason::Service);
  if (version) {
    call_quietly(b, call, *parameters, signature, *version);
  } else if (inlines) {
    guard_recursion(b);
    begin_call(b, call);
    inline_call(b, call, *parameters);
  } else {
    call_loudly(b, call, *parameters);
  }
  if (call.continuation == Continuation::Await)
    b.go_to(b.frame->unit.bytecode.awaiting(b.frame->index)->target);
  return true;
}

Instr* evaluate_purely(Builder& b, Invocation& call, PyTypeObject* type) {
  Unit& unit = *call.unit;
  if (!unit.fuses || unit.bytecode.is_generator || unit.flow.loops.size() > 1 || b.site().trouble ||
      !can_inline(b, unit) || !b.depend_on_unit(unit)) {
    return nullptr;
  }
  std::optional<std::vector<Value*>> parameters = bind(b, call);
  if (!parameters) return nullptr;
  guard_entry(b, call.function);
  guard_recursion(b);
  if (!b.alive()) return b.integer(0);
  // An object that was made only within the call would have another address, and so another hash.
  for (const Value* parameter : *parameters) {
    for (Value* field : parameter->fields) {
      if (field->type != &PyLong_Type) b.box(field);
    }
  }
  Path original = b.digress(*parameters);
  Fusion purity{unit};
  Fusion* outer = std::exchange(b.fusion, &purity);
  inline_call(b, call, b.pop(static_cast<int>(parameters->size())));
  b.fusion = outer;
  if (b.alive()) b.guard_type(b.top(), type);
  Instr* raw = b.alive() ? b.raw_int(b.top()) : b.integer(0);
  b.end_digression(std::move(original));
  return raw;
}

void leave_loudly(Builder& b, Value* result) {
  b.box(result);
  if (b.at().pops) b.pop();
  b.sync();
  b.pop_frame_loudly(result);
}

void release_after_return(Builder& b, Values dropped, const Sequel& sequel, bool was_loud) {
  if (!was_loud) return b.release(dropped, sequel);
  b.drop(dropped);
  b.resume(nullptr, sequel.next);
}

void return_to_caller(Builder& b, Value* result) {
  Activation& callee = *b.frame;
  Activation& caller = *callee.caller;
  guard_result(b, result);
  if (!b.alive()) return;
  bool looked_at = b.path.pushed > callee.depth && b.site().has(jit::kFrameObject);
  std::vector<Value*> dropped;
  if (looked_at) {
    leave_loudly(b, result);
  } else {
    dropped = b.leave_activation();
  }
  if (!b.alive()) return;
  // Other returns of this call still need what the caller is waiting with.
  auto waiting = std::pair(caller.continuation, caller.operands);
  b.frame = &caller;
  int next = after_call(caller);
  std::vector<Value*> operands = end_call(b, result);
  dropped.insert(dropped.end(), operands.begin(), operands.end());
  release_after_return(b, dropped, {.next = next, .blame = &callee}, looked_at);
  callee.returns.push_back(b.take_path());
  std::tie(caller.continuation, caller.operands) = waiting;
  b.frame = &callee;
}

}  // namespace ktjit::frontend
