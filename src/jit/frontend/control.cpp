// Entering and leaving code, and conditional jumps.
#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/generators.h"
#include "jit/exits.h"
#include "jit/frontend/calls/fusion.h"

namespace ktjit::frontend {
namespace {

void enter_with_arguments(Builder& b) {
  const cpython::Bytecode& bytecode = b.request.unit.bytecode;
  const jit::Signature& signature = b.request.signature;
  int used[2] = {1, 0};
  std::vector<Instr*> parameters;
  for (int i = 0; i < bytecode.parameters; i++) {
    Rep rep = signature.empty() ? Rep::Object : signature[i].rep;
    parameters.push_back(b.graph.make(Op::Param, rep));
    parameters.back()->imm = used[rep == Rep::Float]++;
    b.emit(parameters.back());
  }
  for (size_t i = 0; i < parameters.size(); i++) {
    ktree::ClassNode* node = signature.empty() ? nullptr : b.tree.class_node(signature[i].type);
    PyTypeObject* type = node && b.depend_on_instances(node->type) ? node->type : nullptr;
    b.push(parameters[i]->rep == Rep::Object ? b.object(parameters[i], type)
                                             : b.number(parameters[i]));
  }
  for (int i = bytecode.parameters; i < bytecode.locals; i++) b.push(b.absent());
  guard_recursion(b);
  // The caller of a quiet version has checked these.
  if (b.request.kind == Request::Kind::Call)
    guard_namespaces(b, b.path.slots[0].value, b.request.unit);
}

void enter_within_frame(Builder& b) {
  b.path.pushed = 1;
  b.take_up_frame(b.at().depth, b.at().cursors);
  if (b.at().depth) b.emit(Op::SetDepth, Rep::None, {})->offset = b.request.unit.bytecode.locals;
  if (b.at().opcode == Opcode::ForIter) take_over_iterator(b);
}

// Completes the frame as it is just before the instruction at hand, less the value that leaves.
void leave_frame(Builder& b, Value* result) {
  b.box(result);
  b.store_frame();
  b.set_position(*b.frame);
  if (b.path.slots.size() > b.frame->stack()) {
    b.emit(Op::SetDepth, Rep::None, {})->offset = static_cast<int>(b.path.slots.size()) - 1;
  }
  b.give_locals();
  auto how = b.at().opcode == Opcode::Return ? jit::Leaving::Return
             : b.at().opcode == Opcode::Send ? jit::Leaving::Start
             : b.at().arg                    ? jit::Leaving::Delegate
                                             : jit::Leaving::Yield;
  b.emit(Op::Return, Rep::None, {result->object})->imm =
      b.frame->index << jit::kLeavingBits | static_cast<int>(how);
  b.abandon_path();
}

// Null if the value turns out to need its object, and the graph has to be built again.
Instr* raw_result(Builder& b, Value* result) {
  PyTypeObject* type = b.assumptions.result == Rep::Int ? &PyLong_Type : &PyFloat_Type;
  bool unshared = !result->object || !result->has_identity();
  if (result->type == type && result->raw && unshared) return result->raw;
  b.lessons.boxed_result = b.lessons.retry = true;
  return nullptr;
}

void return_from_version(Builder& b, Value* result) {
  Instr* raw = b.assumptions.result == Rep::Object ? nullptr : raw_result(b, result);
  if (b.path.pushed && b.site().has(jit::kFrameObject)) {
    leave_loudly(b, result);
  } else {
    b.release(b.leave_activation(), {.result = result});
  }
  b.emit(Op::Return, Rep::None, {raw ? raw : b.box(result)});
  b.abandon_path();
}

// A generator whose delegate yields has to leave its frame anyway. If it does that first, it has no
// need to escape, and the runtime no need for the frames that wait above it.
bool leaves_to_delegate(Builder& b) {
  const Unit& unit = b.frame->unit;
  int index = b.frame->index;
  return !b.frame->caller && b.request.kind == Request::Kind::InFrame &&
         unit.code->co_flags & CO_GENERATOR && b.top()->constant == Py_None &&
         !unit.flow.blocks[unit.flow.block_of[index]].in_handler &&
         2 * unit.sites[index + 1].runs >= unit.sites[index - 1].runs &&
         b.type_of(b.operand(0), 0) == &PyGen_Type;
}

void send_generically(Builder& b) {
  if (leaves_to_delegate(b)) return leave_frame(b, b.pop());
  Instr* result = b.call_generic(b.at().generic, false);
  b.check_error(result);
  Instr* finished = b.emit(Op::Output, Rep::Object, {});
  finished->flags = ir::kImmortal;
  b.push(b.object(result));
  Path done = b.fork(b.compare(Cond::Ne, finished, b.immortal(Py_True)));
  b.resume(result, b.frame->index + 1);
  b.go_to(b.frame->index + 1);
  b.resume_path(std::move(done));
  if (!b.alive()) return;
  b.resume(nullptr, b.at().target);
  b.go_to(b.at().target);
}

}  // namespace

// One figure for all depths of inlining lets one check serve them all. Within that many calls of
// the limit, the interpreter does the counting.
void guard_recursion(Builder& b) {
  Instr* remaining = b.load(Rep::Int, {b.graph.thread(), layout.thread.recursion,
                                       heap::kWorld | heap::kFrames, nullptr, ir::Width::I32});
  b.guard(Cond::Gt, remaining, b.integer(jit::kMaxInlineDepth), Reason::Service);
}

void guard_interpreter(Builder& b) {
  // The caller of a quiet version has done this.
  if (b.request.kind == Request::Kind::Quiet) return;
  b.guard(Cond::Eq, b.load(Rep::Int, {b.address(found.eval_hook), 0, heap::kWorld}), b.integer(0),
          Reason::Service);
}

bool is_awaited(const Builder& b, const Activation& activation) {
  return activation.caller
             ? activation.caller->continuation == ir::Continuation::Await
             : b.request.kind == Request::Kind::Quiet && activation.unit.bytecode.is_generator;
}

void lower_entry(Builder& b) {
  Instr* function = b.emit(Op::Param, Rep::Object, {});
  function->flags = ir::kStable;
  b.push(b.object(function, &PyFunction_Type));
  enter_namespaces(b, *b.frame);
  b.request.kind == Request::Kind::InFrame ? enter_within_frame(b) : enter_with_arguments(b);
}

void lower_conditional_jump(Builder& b) {
  const Instruction& at = b.at();
  Value* value = b.top();
  bool tests_none = at.opcode == Opcode::JumpIfNone || at.opcode == Opcode::JumpIfNotNone;
  Instr* truth = nullptr;
  if (!tests_none) {
    if (!value->type) b.learn_type(value, &PyBool_Type);
    truth = b.raw_int(value);
  } else if (value->type || value->shape || value->constant) {
    truth = b.integer(value->constant == Py_None || value->type == Py_TYPE(Py_None));
  } else {
    truth = b.compare(Cond::Eq, value->object, b.immortal(Py_None));
  }
  bool jumps_if_true = at.opcode == Opcode::JumpIfTrue || at.opcode == Opcode::JumpIfNone;
  Instr* falls = jumps_if_true ? b.negate(truth) : truth;
  bool jumped = b.site().has(jit::kJumped);
  bool one_sided =
      jumped != b.site().has(jit::kFellThrough) && !b.frame->unit.complete && !falls->is_const();
  auto arrive = [&](bool fell) {
    Value* tested = b.top();
    bool holds = fell != jumps_if_true;
    // What the jump has decided is known wherever else the value stands.
    if (tests_none && holds && !tested->constant && b.alive()) {
      tested->raw = nullptr;
      tested->lazy = false;
      b.learn_type(tested, Py_TYPE(Py_None));
    } else if (!tests_none) {
      tested->raw = b.integer(holds);
    }
    b.pop();
    int next = fell ? b.frame->index + 1 : at.target;
    b.release({&tested, 1}, {next});
    b.go_to(next);
  };
  if (one_sided) {
    // The exit starts at the other side if it can, so that it needs no bool.
    ir::State* other = nullptr;
    if (!tests_none) {
      Instr* raw = std::exchange(value->raw, b.integer(jumped != jumps_if_true));
      b.pop();
      other = b.state(ir::State::Mode::Run, {jumped ? b.frame->index + 1 : at.target});
      b.push(value);
      value->raw = raw;
    }
    b.guard_that(jumped == jumps_if_true ? truth : b.negate(truth), Reason::Unseen, other);
    return arrive(!jumped);
  }
  Path taken = b.fork(falls);
  if (b.alive()) arrive(true);
  if (!b.is_alive(taken)) return;
  // An arm with no code to add is not placed until its target is built.
  b.path = std::move(taken);
  if (tests_none) b.resume_path(b.take_path());
  arrive(false);
}

std::vector<Value*> Builder::leave_activation() {
  if (path.pushed > frame->depth) {
    Instr* current = load(Rep::Int, {graph.thread(), layout.thread.frame, heap::kFrames});
    Instr* looked_at = load(Rep::Int, {current, layout.frame.object, heap::kFrames});
    guard(Cond::Eq, looked_at, integer(0), Reason::Frame);
    emit(Op::PopFrame, Rep::None, {})->heap = heap::kFrames;
    path.pushed--;
  }
  if (at().pops) pop();
  std::vector<Value*> locals = pop(static_cast<int>(path.slots.size() - frame->local(0)));
  if (layout.releases_backwards) std::ranges::reverse(locals);
  locals.push_back(pop());
  return locals;
}

void lower_return(Builder& b) {
  const Instruction& at = b.at();
  if (b.frame->fusion) return return_to_consumer(b);
  Value* result = at.pops ? b.top() : b.constant(at.object);
  if (b.frame->is_resumed) return return_to_resumer(b, result);
  if (b.frame->caller) return return_to_caller(b, result);
  if (b.request.kind != Request::Kind::InFrame) return return_from_version(b, result);
  if (at.pops) b.pop();
  leave_frame(b, result);
}

void lower_yield(Builder& b) {
  if (b.frame->fusion) return yield_to_consumer(b);
  // A handler's stack holds a position, which only an exit knows how to put back.
  const jit::Flow& flow = b.frame->unit.flow;
  if (flow.blocks[flow.block_of[b.frame->index]].in_handler) return b.exit(Reason::Finished);
  if (b.frame->is_resumed) return yield_to_resumer(b);
  // A coroutine that was taken for a call comes here only after an escape, and is built again.
  if (is_awaited(b, *b.frame)) return b.sync(), b.abandon_path();
  leave_frame(b, b.pop());
}

void lower_send(Builder& b) { resume_generator(b, send_generically); }

void lower_make_generator(Builder& b) {
  const Unit& unit = b.frame->unit;
  int flags = unit.code->co_flags;
  if (flags & CO_COROUTINE) {
    Address tracking{b.graph.thread(), cpython::kOriginTrackingOffset, heap::kWorld, nullptr,
                     ir::Width::I32};
    b.guard(Cond::Eq, b.load(Rep::Int, tracking), b.integer(0), Reason::Service);
  }
  if (is_awaited(b, *b.frame)) return b.push(b.constant(Py_None));
  int start = unit.bytecode.instructions[b.frame->index + 1].start;
  std::vector<Value*> fields{b.path.slots[b.frame->base].value};
  for (int i = 0; i < unit.bytecode.locals; i++) fields.push_back(b.local(i));
  std::ranges::copy(b.pop(b.at().depth), std::back_inserter(fields));
  PyTypeObject* type = cpython::generator_type(unit.code);
  Value* generator = b.virtual_object({Shape::Kind::Generator, type, {}, unit.id, start}, fields);
  if (!can_fuse(unit)) b.box(generator);
  // The generator has the locals now.
  for (int i = 0; i < unit.bytecode.locals; i++) b.path.slots[b.frame->local(i)] = {b.absent()};
  b.frame->caller ? return_to_caller(b, generator) : return_from_version(b, generator);
}

}  // namespace ktjit::frontend
