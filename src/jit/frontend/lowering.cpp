// Sends each instruction to its family.
#include "jit/frontend/lowering.h"

#include "cpython/interpreter/generators.h"

namespace ktjit::frontend {
namespace {

void lower_stack(Builder& b) {
  const Instruction& at = b.at();
  std::vector<Slot>& slots = b.path.slots;
  switch (at.opcode) {
    case Opcode::LoadConst: {
      Value* value = b.constant(at.object);
      if (!b.frame->caller && !value->object->is_const()) value->object->flags |= ir::kStable;
      return b.push(value);
    }
    case Opcode::PushNull: return b.push(b.absent());
    case Opcode::Copy: return b.push(b.top(at.arg - 1));
    case Opcode::Swap: return std::swap(slots.back(), slots[slots.size() - at.arg]);
    case Opcode::Pop: return at.ends_loop ? lower_loop_end(b) : b.finish({});
    default: return b.finish({b.top()});
  }
}

// Where the generic form declines, the interpreter has more to try.
void lower_declinable(Builder& b) {
  Instr* result = b.call_generic(b.at().generic, false);
  Path missing = b.fork(b.compare(Cond::Ne, result, b.immortal(cpython::absent())));
  b.check_error(result);
  b.push(b.object(result));
  b.resume(result, b.frame->index + 1);
  Path found = b.take_path();
  b.resume_path(std::move(missing));
  ir::State* again = b.state(ir::State::Mode::Run, {.next = b.frame->index, .synced = true});
  b.exit(Reason::Finished, again);
  b.resume_path(std::move(found));
}

// A sequence that the interpreter steps by a cursor is itself the delegate, and that shows.
void guard_delegate(Builder& b) {
  if (!layout.type_indexing) return;
  PyTypeObject* known = b.top()->type;
  if (known && !cpython::word_at(cpython::as_object(known), layout.type_indexing)) return;
  if (known) return b.exit(Reason::Finished);
  Instr* type = b.load(Rep::Int, {b.box(b.top()), layout.type, heap::kWorld});
  b.guard(Cond::Eq, b.load(Rep::Int, {type, layout.type_indexing}), b.integer(0), Reason::Finished);
}

bool lower_awaitable(Builder& b) {
  PyTypeObject* type = b.type_of(b.top(), 0);
  // `yield from` takes the iterator of anything but a coroutine.
  if (!b.at().second) return type && type != &PyCoro_Type && lower_get_iterator(b);
  if (type != &PyCoro_Type || b.site().trouble) return false;
  // One that has not started cannot be awaited already.
  Address state{b.box(b.top()), layout.generator.state, heap::kIterators, nullptr, ir::Width::I8};
  b.guard(Cond::Eq, b.load(Rep::Int, state), b.integer(cpython::kNotStarted));
  return true;
}

bool lower_empty_set(Builder& b) {
  if (!b.at().pops) b.finish({new_set(b)});
  return !b.at().pops;
}

bool split_operands(Builder& b, std::initializer_list<int> operands) {
  return std::ranges::any_of(operands, [&](int operand) {
    return split_by_class(b, b.at().reads - 1 - operand, operand, b.frame->index);
  });
}

// Each class keeps its own arm as far as the call, if nothing much happens in between.
int end_of_method_call(const Builder& b) {
  constexpr int kMaxArguments = 12;
  const Unit& unit = b.frame->unit;
  int start = b.frame->index;
  int end = std::min(unit.flow.blocks[unit.flow.block_of[start]].end, start + kMaxArguments);
  for (int i = start + 1; i < end; i++) {
    const Instruction& at = unit.bytecode.instructions[i];
    if (at.opcode == Opcode::Call || at.opcode == Opcode::CallKeywords) {
      return at.depth - at.pops == b.at().depth - 1 ? i : start;
    }
  }
  return start;
}

// False where the generic form has to do.
bool lower_specially(Builder& b) {
  using enum Opcode;
  switch (b.at().opcode) {
    case LoadGlobal:
    case LoadName: return lower_load_name(b);
    case StoreGlobal:
    case StoreName: return lower_store_name(b);
    case Binary: return split_operands(b, {0, 1}) || lower_binary(b);
    case Negate:
    case Invert:
    case Positive: return split_operands(b, {0}) || lower_unary(b);
    case Not:
    case ToBool: return split_operands(b, {0}) || lower_truth(b);
    case Compare: return split_operands(b, {0, 1}) || lower_compare(b);
    case Contains: return split_operands(b, {1}) || lower_contains(b);
    case Subscript: return split_operands(b, {0}) || lower_subscript(b);
    case StoreSubscript: return split_operands(b, {1}) || lower_store_subscript(b);
    case DeleteSubscript: return lower_delete_subscript(b);
    case Slice:
    case StoreSlice: return lower_slice(b);
    case Unpack: return split_operands(b, {0}) || lower_unpack(b);
    case BuildTuple:
    case BuildList:
    case BuildSlice:
    case BuildMap:
    case ListAppend:
    case ListExtend:
    case ListToTuple:
    case SetAdd:
    case MapAdd:
    case DictMerge: return lower_build(b);
    case BuildSet: return lower_empty_set(b);
    case Format:
    case BuildString: return lower_format(b);
    case GetIter: return lower_get_iterator(b);
    case LoadAttr: return split_operands(b, {0}) || lower_load_attribute(b);
    case LoadMethod:
      return split_by_class(b, 0, 0, end_of_method_call(b)) || lower_load_attribute(b);
    case LoadSpecial: return lower_load_special(b);
    case EnterWith: return lower_enter_with(b);
    case StoreAttr: return split_operands(b, {1}) || lower_store_attribute(b);
    case LoadSuper: return lower_load_super(b);
    case MakeFunction:
    case SetFunctionAttribute: return lower_make_function(b);
    case MatchClass: return lower_class_pattern(b);
    case MatchKind: return lower_kind_pattern(b);
    case MatchLength: return split_operands(b, {0}) || lower_length_pattern(b);
    case GetAwaitable: return lower_awaitable(b);
    case WrapYielded: return b.finish({b.quietly(nullptr)}), true;
    default: return false;
  }
}

}  // namespace

bool is_bookkeeping(const Instruction& instruction) {
  return instruction.opcode == Opcode::Nop || instruction.opcode == Opcode::Pop ||
         instruction.opcode == Opcode::Jump || instruction.is_implied;
}

void split(Builder& b, int arms, int last, const std::function<Path(int)>& enter) {
  int first = b.frame->index;
  int counted = b.assumptions.instructions;
  std::vector<Path> ends;
  for (int arm = 0; arm < arms && b.alive(); arm++) {
    b.frame->index = first;
    b.changed();
    Path others = enter(arm);
    uint64_t outer = b.enter_context(arm);
    b.lower_through(last);
    b.context = outer;
    ends.push_back(b.take_path());
    b.resume_path(std::move(others));
  }
  b.assumptions.instructions = std::max(counted, b.assumptions.instructions - arms);
  b.frame->index = last;
  b.merge(ends);
}

bool split_by_class(Builder& b, int below_top, int operand, int last) {
  const Value* value = b.top(below_top);
  const ktree::TypeSet& seen = b.seen(operand);
  if (value->type || value->shape || value->constant || seen.count < 2 || seen.open ||
      b.site().trouble) {
    return false;
  }
  std::vector<PyTypeObject*> types;
  for (ktree::NodeId id : seen) {
    ktree::ClassNode* node = b.tree.class_node(id);
    if (node && !b.depend_on_instances(node->type)) return false;
    if (node) types.push_back(node->type);
  }
  if (types.empty()) return false;
  // A lazy number's arm comes last, where it needs no box.
  if (value->lazy) {
    PyTypeObject* own = value->raw->rep == Rep::Float ? &PyFloat_Type : &PyLong_Type;
    if (std::erase(types, own) == 0)
      b.box(b.top(below_top));
    else
      types.push_back(own);
  }
  split(b, static_cast<int>(types.size()), last, [&](int arm) {
    Value* subject = b.top(below_top);
    if (arm + 1 == std::ssize(types)) {
      b.guard_type(subject, types[arm]);
      return b.dead_path();
    }
    Instr* type = b.load(Rep::Int, {subject->object, layout.type, heap::kWorld});
    Path others = b.fork(b.compare(Cond::Eq, type, b.address(types[arm])));
    if (subject->lazy) subject->raw = nullptr;
    subject->lazy = false;
    b.learn_type(subject, types[arm]);
    return others;
  });
  return true;
}

void lower(Builder& b) {
  using enum Opcode;
  const Instruction& at = b.at();
  switch (at.opcode) {
    case Nop:
    case Resume: return;
    case LoadConst:
    case PushNull:
    case Copy:
    case Swap:
    case Pop:
    case PopUnder: return lower_stack(b);
    case LoadFast:
    case LoadFastChecked:
    case LoadFastAndClear:
    case StoreFast:
    case StoreLoadFast:
    case DeleteFast:
    case MakeCell:
    case CopyFreeVars:
    case LoadCell:
    case StoreCell: return lower_variable(b);
    case Is: return lower_identity(b);
    case Call:
    case CallKeywords: return lower_call(b);
    case CallSpread: return lower_call_spread(b);
    case MakeGenerator: return lower_make_generator(b);
    case Loop: b.poll_back_edge(); [[fallthrough]];
    case Jump: return b.go_to(at.target);
    case JumpIfFalse:
    case JumpIfTrue:
    case JumpIfNone:
    case JumpIfNotNone: return lower_conditional_jump(b);
    case ForIter: return lower_for(b);
    case Send: return lower_send(b);
    case Yield: return lower_yield(b);
    case Return: return lower_return(b);
    default:
      // What has no generic form has no guard that could have caused trouble.
      bool wary = b.site().trouble >= 2 && at.generic;
      if (at.opcode == GetAwaitable && !at.second) guard_delegate(b);
      if (!b.alive() || (!wary && lower_specially(b)) || !b.alive()) return;
      at.may_decline ? lower_declinable(b) : b.generic();
  }
}

}  // namespace ktjit::frontend
