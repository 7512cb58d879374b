// Escapes: making the frames real, running foreign code, and coming back or unwinding.
#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/unwinding.h"
#include "cpython/objects/sequences.h"
#include "jit/frontend/lowering.h"

namespace ktjit::frontend {
namespace {

using Mode = ir::State::Mode;

const ir::Helper kAddTraceback = helper<cpython::add_traceback>(
    {.name = "add_traceback", .traits = ir::kWrites, .heap = heap::kFrames});
const ir::Helper kErrorPosition =
    helper<cpython::error_position>({.name = "error_position", .traits = ir::kOwned});
const ir::Helper kTakeError =
    helper<PyErr_GetRaisedException>({.name = "take_error", .traits = ir::kOwned});
const ir::Helper kPopFrame =
    helper<cpython::pop_compiled_frame>({.name = "pop_frame", .traits = ir::kEscapes});

// The collector can find an instance, and the instance is what keeps its class alive. A function
// has to be made before its globals can change, and a generator before its function can.
void make_instances(Builder& b, Value* value) {
  if (!value->shape) return;
  bool instance = value->type && PyType_HasFeature(value->type, Py_TPFLAGS_HEAPTYPE);
  if (instance || value->is(Shape::Kind::Function) || value->is(Shape::Kind::Generator))
    b.box(value);
  for (Value* field : value->fields) make_instances(b, field);
}

const Activation* activation_at(const Activation* frame, int depth) {
  while (frame->depth > depth) frame = frame->caller;
  return frame;
}

// Brings the innermost pushed frame up to date.
void complete_frame(Builder& b) {
  const Activation* frame = activation_at(b.frame, b.path.pushed - 1);
  for (size_t slot = frame->local(0); slot < frame->stack(); slot++) {
    if (!b.path.slots[slot].stored) b.box(b.path.slots[slot].value);
  }
  for (size_t slot = frame->local(0); slot < frame->stack(); slot++) b.store_slot(*frame, slot);
  b.set_position(*frame);
}

}  // namespace

Instr* Builder::access_local(Op op, Instr* value, const Activation& owner, int number) {
  Instr* inputs[] = {value, owner.is_resumed ? generator_of(owner) : nullptr};
  Instr* instr = graph.make(op, value ? Rep::None : Rep::Object,
                            std::span(inputs + !value, inputs + 1 + owner.is_resumed));
  instr->offset = number;
  return emit(instr);
}

void Builder::take_up_frame(int depth, uint64_t cursors) {
  int locals = frame->unit.bytecode.locals;
  for (int i = 0; i < locals; i++)
    path.slots.push_back({arena.make<Value>(Value{.kept = true}), true});
  for (int i = 0; i < depth; i++, cursors >>= 1) {
    if (cursors & 1) {
      push(absent());
      continue;
    }
    push(object(access_local(Op::LoadLocal, nullptr, *frame, locals + i)));
    top()->object->flags |= ir::kMaybeBorrowed;
    top()->maybe_absent = true;
  }
  changed();
}

void Builder::load_kept(const Activation& owner, int number) {
  Value*& value = path.slots[owner.local(number)].value;
  if (!value->kept) return;
  value = object(access_local(Op::LoadLocal, nullptr, owner, number));
  if (owner.unit.bytecode.borrows_constants && owner.unit.bytecode.is_generator)
    value->object->flags |= ir::kMaybeBorrowed;
  value->maybe_absent = true;
  changed();
}

Value* Builder::local(int number) {
  load_kept(*frame, number);
  return path.slots[frame->local(number)].value;
}

void Builder::store_slot(const Activation& owner, size_t slot) {
  if (std::exchange(path.slots[slot].stored, true)) return;
  Value* value = path.slots[slot].value;
  Instr* store =
      access_local(Op::StoreLocal, box(value), owner, static_cast<int>(slot - owner.local(0)));
  if (value->maybe_absent) store->flags = ir::kMaybeAbsent;
}

void Builder::store_frame() {
  for (size_t slot = frame->local(0); slot < path.slots.size(); slot++) {
    if (!path.slots[slot].stored) box(path.slots[slot].value);
  }
  for (size_t slot = frame->local(0); slot < path.slots.size(); slot++) store_slot(*frame, slot);
}

void Builder::set_position(const Activation& owner) {
  emit(Op::SetPosition, Rep::None, {})->imm = reinterpret_cast<int64_t>(
      cpython::address_of_unit(owner.unit.code, owner.instruction().offset));
}

// A caller's frame cannot change while its callee runs, so it is completed once, here.
void Builder::push_frames(int count) {
  for (; path.pushed < count; path.pushed++) {
    if (path.pushed) complete_frame(*this);
    const Activation* next = activation_at(frame, path.pushed);
    // A coroutine that was taken for a call turns out to need its object.
    if (is_awaited(*this, *next) && alive()) {
      next->unit.fuses = false;
      next->caller ? void(lessons.retry = true) : give_up();
    }
    if (next->is_resumed) {
      link_generator(*this, *next);
    } else {
      Instr* push = emit(Op::PushFrame, Rep::None, {box(path.slots[next->base].value)});
      push->imm = reinterpret_cast<int64_t>(next->unit.code);
      push->heap = heap::kFrames;
    }
    emit(Op::SetDepth, Rep::None, {})->offset = next->unit.bytecode.locals;
    changed();
  }
}

void Builder::sync() {
  if (fusion) stop_fusing();
  if (!alive()) return;
  push_frames(frame->depth + 1);
  for (const Slot& slot : path.slots) make_instances(*this, slot.value);
  complete_frame(*this);
}

Instr* Builder::escape(Instr* call) {
  assumptions.escapes = true;
  escapes += alive();
  // What an escape adds to the code counts against the budget for inlining.
  inlined += 4;
  for (const Activation* one = frame; one && one->unit.runs_often(one->index); one = one->caller) {
    one->unit.often_escapes = true;
  }
  if (request.kind == Request::Kind::Quiet && alive()) give_up();
  if (!call->state) call->state = state(Mode::Run, {});
  return emit(call);
}

void Builder::drop(Values dropped) {
  for (Value* value : dying(dropped)) emit(Op::Drop, Rep::None, {value->object});
}

void Builder::resume(Instr* result, int next, bool serves) {
  Instr* instr =
      result ? graph.make(Op::Resume, Rep::None, {result}) : graph.make(Op::Resume, Rep::None);
  if (serves && !at().is_shielded) instr->flags = ir::kServes;
  ir::State* after =
      state(next < 0 ? Mode::Raise : Mode::Run, {.next = std::max(next, 0), .synced = true});
  exiting(instr, Reason::Escape, after);
}

void Builder::check_error(Instr* result) {
  if (!alive() || (!site().has(jit::kRaised) && !(frame->unit.complete && at().handler >= 0)))
    return;
  // An instruction that takes what its handler keeps, as the one that opens a handler, cannot fail.
  if (at().handler >= 0 && at().depth - at().pops < at().handler_depth) return;
  Path succeeded = fork(graph.make(Op::BranchError, Rep::None, {result}), true);
  unwind();
  resume_path(std::move(succeeded));
}

void Builder::give_locals() {
  for (size_t slot = frame->local(0); slot < path.slots.size(); slot++) {
    const Value* value = path.slots[slot].value;
    if (value->has_object()) emit(Op::Give, Rep::None, {value->object});
  }
}

// For a frame that a frame object may take over. Its stack is empty and it is synced.
void Builder::pop_frame_loudly(Value* result) {
  give_locals();
  Value* function = path.slots[frame->base].value;
  path.slots.resize(frame->base);
  path.pushed--;
  Activation* leaving = std::exchange(frame, frame->caller ? frame->caller : frame);
  Instr* pop = graph.make(Op::Call, Rep::Object, {graph.thread(), function->object});
  pop->helper = &kPopFrame;
  pop->traits = kPopFrame.traits;
  pop->flags = ir::kImmortal;
  if (!leaving->caller) pop->state = state(Mode::Return, {.result = result ? result : absent()});
  if (leaving->caller && result) push(result);
  escape(pop);
  drop({&function, 1});
  if (leaving->caller && result) this->pop();
  frame = leaving;
}

// An error is set, and every frame is synced.
void Builder::unwind() {
  Activation* start = frame;
  for (; alive(); frame = frame->caller) {
    const Instruction& failed = at();
    if (failed.handler < 0 && !frame->caller && request.kind == Request::Kind::InFrame) {
      exit(Reason::Finished, state(Mode::Raise, {.synced = true}));
      break;
    }
    resume(nullptr, -1);
    if (!failed.reraises) call(kAddTraceback, {graph.thread()});
    size_t kept = frame->stack() + (failed.handler < 0 ? 0 : failed.handler_depth);
    std::vector<Value*> dropped = pop(static_cast<int>(path.slots.size() - kept));
    std::ranges::reverse(dropped);
    if (failed.handler >= 0) {
      if (failed.keeps_position) push(object(call(kErrorPosition, {graph.thread()})));
      push(object(call(kTakeError, {})));
      release(dropped, {failed.handler});
      go_to(failed.handler);
      break;
    }
    std::vector<Instr*> doomed;
    for (Value* value : dying(dropped)) doomed.push_back(value->object);
    if (!doomed.empty()) escape(graph.make(Op::Escape, Rep::None, doomed));
    for (Instr* one : doomed) emit(Op::Drop, Rep::None, {one});
    pop_frame_loudly(nullptr);
    if (!frame->caller) {
      emit(Op::Return, Rep::None, {null()});
      abandon_path();
      break;
    }
  }
  frame = start;
}

namespace {

ir::Helper* generic_helper(Builder& b, const void* form, uint16_t traits, ir::Heap writes) {
  return b.arena.make<ir::Helper>(ir::Helper{.name = traits & ir::kEscapes ? "generic" : "quietly",
                                             .address = form,
                                             .result = Rep::Object,
                                             .traits = traits,
                                             .heap = writes,
                                             .array_from = 1});
}

std::vector<Instr*> generic_operands(Builder& b) {
  std::vector<Instr*> words{b.address(&b.at())};
  for (int i = 0; i < b.at().reads; i++) words.push_back(b.box(b.operand(i)));
  return words;
}

}  // namespace

Instr* Builder::call_generic(cpython::GenericForm form, bool takes_operands) {
  const Instruction& instruction = at();
  std::vector<Instr*> words = generic_operands(*this);
  std::vector<Value*> dropped = pop(instruction.pops);
  sync();
  bool owned = instruction.pushes == 1 && !instruction.gives_bool;
  ir::Helper* helper = generic_helper(*this, reinterpret_cast<const void*>(form),
                                      ir::kEscapes | (owned ? ir::kOwned : 0), 0);
  if (takes_operands) helper->takes = ir::Helper::kAllOperands;
  Instr* result = call(*helper, words);
  result->offset = instruction.pushes;
  if (!owned) result->flags |= ir::kImmortal;
  if (!instruction.forward_release) std::ranges::reverse(dropped);
  if (!takes_operands) drop(dropped);
  return result;
}

void Builder::generic(cpython::GenericForm form, bool takes_operands) {
  const Instruction& instruction = at();
  Instr* result = call_generic(form ? form : instruction.generic, takes_operands);
  if (instruction.opcode == Opcode::Raise) return unwind();
  check_error(result);
  if (instruction.pushes == 1)
    push(object(result, instruction.gives_bool ? &PyBool_Type : nullptr));
  for (int i = 0; instruction.pushes > 1 && i < instruction.pushes; i++) {
    Instr* output = emit(Op::Output, Rep::Object, {});
    output->imm = i;
    push(object(output));
    top()->maybe_absent = i == 1 && instruction.gives_self;
  }
  bool calls = instruction.opcode == Opcode::Call || instruction.opcode == Opcode::CallKeywords ||
               instruction.opcode == Opcode::CallSpread;
  resume(result, frame->index + 1, calls);
}

Value* Builder::quietly(PyTypeObject* type, ir::Heap writes) {
  return call_quietly(reinterpret_cast<const void*>(cpython::run_quietly), generic_operands(*this),
                      type, writes);
}

Value* Builder::call_quietly(const void* form, std::span<Instr* const> words, PyTypeObject* type,
                             ir::Heap writes) {
  uint16_t traits = ir::kOwned | (writes ? ir::kWrites | ir::kFrees : 0);
  Instr* result = call(*generic_helper(*this, form, traits, writes), words);
  guard(Cond::Ne, result, null());
  return object(result, type);
}

}  // namespace ktjit::frontend
