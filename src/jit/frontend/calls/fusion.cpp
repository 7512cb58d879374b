// Fusing a generator into the builtin that consumes it, as in `sum(x * x for x in xs)`.
//
// Exits are what makes this hard: the interpreter cannot go on in the middle of `sum`. So only a
// generator that changes nothing is fused, and every exit from it goes back to before the consumer
// started. The interpreter then does the whole of it again, with a real generator.
#include "jit/frontend/calls/fusion.h"

#include "cpython/memory/memory.h"

namespace ktjit::frontend {
namespace {

using Kind = Shape::Kind;

// The iterator is stepped in a copy, so that the generator stays as it was until it dies.
Value* copy_iterator(Builder& b, Value* value) {
  if (!value->shape || value->type) return value;
  std::vector<Value*> fields;
  for (Value* field : value->fields) fields.push_back(copy_iterator(b, field));
  return b.virtual_object(*value->shape, fields);
}

// Where a generator expression has taken its iterator in advance, it never reads its parameter.
bool is_shared(Builder& b, Value* generator, const Unit& unit) {
  size_t others = b.path.slots.size() - 1 - b.at().cursor;
  if (unit.bytecode.opening < 0) return b.shares_virtual(generator, others);
  Value* stepped = b.virtual_object(*generator->shape, generator->fields.subspan(2));
  return b.is_reachable(generator, others) || b.shares_virtual(stepped, others);
}

// What only the generator holds dies within its frame, and a finalizer could tell that it has none.
void guard_quiet_end(Builder& b, Value* generator) {
  static const ir::Helper kIsQuiet = helper<cpython::would_release_quietly>(
      {.name = "would_release_quietly", .traits = ir::kAsksOfHeld, .array_from = 0});
  Value*& slot = b.path.slots[b.path.slots.size() - 1 - b.at().cursor].value;
  slot = b.absent();
  std::vector<Instr*> objects;
  for (Value* value : b.dying({&generator, 1})) objects.push_back(value->object);
  slot = generator;
  if (!objects.empty()) b.guard(Cond::Ne, b.call(kIsQuiet, objects), b.integer(0));
}

PyTypeObject* yielded_type(Builder& b, const Unit& unit) {
  PyTypeObject* only = nullptr;
  for (size_t i = 0; i < unit.sites.size(); i++) {
    if (unit.bytecode.instructions[i].opcode != Opcode::Yield) continue;
    for (ktree::NodeId id : unit.operands[unit.sites[i].operands][0]) {
      ktree::ClassNode* node = b.tree.class_node(id);
      if (!node || (only && only != node->type)) return nullptr;
      only = node->type;
    }
  }
  return only;
}

// The consumer's own values lie just below the generator's activation.
Value*& held(Builder& b, int number) {
  b.changed();
  return b.path.slots[b.frame->base - Fusion::kValues + number].value;
}

// As `sum` does, this keeps the rounding errors of float additions apart, and adds them at the end.
void add_float(Builder& b, Instr* item) {
  auto subtract = [&](Instr* x, Instr* y) { return b.arithmetic(Op::FSub, x, y); };
  Instr* before = held(b, 0)->raw;
  Instr* total = b.arithmetic(Op::FAdd, before, item);
  Instr* taken = subtract(total, before);
  Instr* lost = subtract(before, subtract(total, taken));
  Instr* error = b.arithmetic(Op::FAdd, lost, subtract(item, taken));
  held(b, 0) = b.number(total);
  held(b, 1) = b.number(b.arithmetic(Op::FAdd, held(b, 1)->raw, error));
}

void keep_extreme(Builder& b, Cond better) {
  Instr* first = b.compare(Cond::Eq, held(b, 2)->raw, b.integer(0));
  Instr* wins = b.arithmetic(Op::Or, first, compare_numbers(b, better, b.top(), held(b, 0)));
  b.either(wins, [&] { held(b, 0) = b.top(); }, [] {});
}

// Ends the generator's activation with the consumer's result.
void conclude(Builder& b, Value* result) {
  Activation& generator = *b.frame;
  size_t first = generator.base - Fusion::kValues;
  std::vector<Value*> dropped = b.pop(static_cast<int>(b.path.slots.size() - first));
  b.push(result);
  b.release(dropped, {});
  generator.returns.push_back(b.take_path());
}

// False if the item is not one that the consumer can take quietly.
bool consume(Builder& b, Fusion& fusion) {
  Value* item = b.top();
  bool numeric = fusion.consumer == Consumer::Sum || fusion.consumer == Consumer::Min ||
                 fusion.consumer == Consumer::Max;
  if (numeric) {
    b.guard_type(item, fusion.items);
    if (!b.alive()) return true;
    if (fusion.items != &PyFloat_Type && !index_operand(b, item, -1)) return false;
  }
  switch (fusion.consumer) {
    case Consumer::Sum:
      if (fusion.items == &PyFloat_Type) {
        add_float(b, b.raw_float(item));
      } else {
        held(b, 0) = b.number(b.arithmetic(Op::AddChecked, held(b, 0)->raw, item->raw));
      }
      break;
    case Consumer::Min: keep_extreme(b, Cond::Lt); break;
    case Consumer::Max: keep_extreme(b, Cond::Gt); break;
    case Consumer::List:
    case Consumer::Set: {
      fusion.fills = true;
      bool done = fusion.consumer == Consumer::Set ? add_to_set(b, held(b, 0), item)
                                                   : (append_to_list(b, held(b, 0), item), true);
      fusion.fills = false;
      return done;
    }
    default: {
      Instr* truth = truth_of(b, item, 0);
      if (!truth) return false;
      bool any = fusion.consumer == Consumer::Any;
      Path rest = b.fork(any ? truth : b.negate(truth));
      if (b.alive()) conclude(b, b.constant(any ? Py_True : Py_False));
      b.resume_path(std::move(rest));
      return true;
    }
  }
  if (b.alive()) held(b, 2) = b.number(b.integer(1));
  return true;
}

Value* first_value(Builder& b, const Fusion& fusion) {
  if (fusion.consumer == Consumer::Set) return new_set(b);
  if (fusion.consumer != Consumer::List) {
    return b.number(fusion.items == &PyFloat_Type ? b.real(0) : b.integer(0));
  }
  Value* list = b.virtual_object({Kind::List, &PyList_Type}, {});
  b.box(list);
  return list;
}

// The generator is popped at `next`, so nobody sees that it has not moved. It dies here instead,
// because the profile of that place is about a real generator, which may have to be closed.
void leave_loop(Builder& b, int next, Value* also = nullptr) {
  if (!b.alive()) return;
  Value* dropped[] = {b.replace_operand(0, b.constant(Py_None)), also};
  b.release({dropped, also ? 2U : 1U}, {next});
  b.go_to(next);
}

}  // namespace

// Closing a generator that has handlers could run code. Every one has a handler for StopIteration.
bool can_fuse(const Unit& unit) {
  const auto& code = unit.bytecode.instructions;
  int own = code[unit.bytecode.first_traced].handler;
  return unit.fuses && unit.code->co_flags & CO_GENERATOR && unit.sites_seen &&
         unit.sites_seen <= jit::kMaxInlinedCallee && !unit.complete &&
         std::ranges::all_of(code, [&](auto& at) { return at.handler < 0 || at.handler == own; });
}

void Builder::stop_fusing() {
  if (!alive()) return;
  fusion->unit.fuses = false;
  lessons.retry = true;
  abandon_path();
}

Value* fuse(Builder& b, Value* generator, Consumer consumer) {
  Unit* unit =
      generator->is(Kind::Generator) ? b.environment.unit(generator->shape->unit) : nullptr;
  if (!unit || !can_fuse(*unit) || !b.has_room() || b.frame->depth + 1 >= jit::kMaxInlineDepth ||
      b.site().trouble || b.top(b.at().cursor) != generator || is_shared(b, generator, *unit)) {
    return nullptr;
  }
  Fusion fusion{*unit, consumer, yielded_type(b, *unit)};
  bool picks = consumer == Consumer::Min || consumer == Consumer::Max;
  if ((consumer == Consumer::Sum || picks) &&
      (!is_real(fusion.items) || (picks && fusion.items == &PyBool_Type))) {
    return nullptr;
  }
  guard_recursion(b);
  guard_quiet_end(b, generator);
  if (!b.alive()) return b.absent();
  b.start_rewinding();
  b.push(first_value(b, fusion));
  b.push(b.number(b.real(0)));
  b.push(b.number(b.integer(0)));
  Activation activation{.unit = *unit,
                        .caller = b.frame,
                        .depth = b.frame->depth + 1,
                        .base = b.path.slots.size(),
                        .index = unit->bytecode.first_traced,
                        .fusion = &fusion};
  enter_namespaces(b, activation);
  for (Value* field : generator->fields) b.push(copy_iterator(b, field));
  b.inlined += unit->sites_seen;
  Fusion* outer = std::exchange(b.fusion, &fusion);
  uint64_t context = b.enter_context(uint64_t{unit->id} << 33 | b.frame->index);
  b.run(activation);
  b.context = context;
  b.fusion = outer;
  b.stop_rewinding();
  b.merge(activation.returns);
  return b.alive() ? b.pop() : b.absent();
}

void yield_to_consumer(Builder& b) {
  if (!consume(b, *b.frame->fusion)) return b.stop_fusing();
  b.finish({b.constant(Py_None)});
}

void return_to_consumer(Builder& b) {
  const Fusion& fusion = *b.frame->fusion;
  Value* result = held(b, 0);
  bool adds_floats = fusion.consumer == Consumer::Sum && fusion.items == &PyFloat_Type;
  // With no items, `min` and `max` raise, and a sum is an int.
  if (adds_floats || fusion.consumer == Consumer::Min || fusion.consumer == Consumer::Max) {
    b.guard(Cond::Ne, held(b, 2)->raw, b.integer(0), Reason::Service);
  }
  if (adds_floats) {
    result = b.number(b.arithmetic(Op::FAdd, result->raw, guard_finite(b, held(b, 1)->raw)));
  } else if (fusion.consumer == Consumer::Any || fusion.consumer == Consumer::All) {
    result = b.constant(fusion.consumer == Consumer::All ? Py_True : Py_False);
  }
  if (b.alive()) conclude(b, result);
}

// From 3.14 on, `any`, `all` and `tuple` of a generator expression are loops in the bytecode, and
// from 3.15 on so are `list` and `set`.
bool fuse_into_loop(Builder& b) {
  if (!b.operand(0)->is(Kind::Generator)) return false;
  int reads = b.at().reads;
  const Instruction* body = &b.at() + 1;
  auto loops_back = [&](const Instruction* at) {
    at += at->opcode == Opcode::Nop;
    return at->opcode == Opcode::Loop && at->target == b.frame->index;
  };
  bool adds = body->opcode == Opcode::SetAdd;
  if ((adds || body->opcode == Opcode::ListAppend) && body->arg == reads + 1 &&
      loops_back(body + 1)) {
    // The generator has not started, so the loop has added nothing yet.
    Value* empty = b.top(reads);
    bool fits = adds || (empty->is(Kind::List) && empty->fields.empty());
    Value* filled = fits ? fuse(b, b.operand(0), adds ? Consumer::Set : Consumer::List) : nullptr;
    if (!filled || !b.alive()) return filled;
    leave_loop(b, b.at().target, b.replace_operand(-1, filled));
    return true;
  }
  bool any = body[1].opcode == Opcode::JumpIfTrue;
  if (body->opcode != Opcode::ToBool || (!any && body[1].opcode != Opcode::JumpIfFalse) ||
      !loops_back(body + 2)) {
    return false;
  }
  Value* outcome = fuse(b, b.operand(0), any ? Consumer::Any : Consumer::All);
  if (!outcome || !b.alive()) return outcome;
  Instr* truth = b.raw_int(outcome);
  Path exhausted = b.fork(any ? truth : b.negate(truth));
  leave_loop(b, body[1].target);
  b.resume_path(std::move(exhausted));
  leave_loop(b, b.at().target);
  return true;
}

}  // namespace ktjit::frontend
