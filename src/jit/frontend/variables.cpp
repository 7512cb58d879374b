// Locals, cells and globals, and replacing what a word of memory holds.
#include "cpython/objects/tables.h"
#include "jit/frontend/lowering.h"

namespace ktjit::frontend {
namespace {

using Kind = Shape::Kind;

Value* assign(Builder& b, int number, Value* value) {
  Value* old = b.local(number);
  b.path.slots[b.frame->local(number)] = {value};
  b.changed();
  return old;
}

// The compiler has proved that the local is bound, unless it asks for a check.
Value* bound_local(Builder& b, int number, bool check = false) {
  Value* value = b.local(number);
  if (value->is_absent()) b.exit(Reason::Finished);
  if (check && value->maybe_absent) b.guard(Cond::Ne, value->object, b.immortal(cpython::absent()));
  value->maybe_absent = value->is_absent();
  return value;
}

void store_locals(Builder& b) {
  const Instruction& at = b.at();
  std::vector<Value*> old{assign(b, at.arg, b.pop())};
  if (at.opcode == Opcode::StoreLoadFast) {
    b.push(b.local(at.second));
  } else if (at.second >= 0) {
    old.push_back(assign(b, at.second, b.pop()));
  }
  b.release(old, {b.frame->index + 1});
}

void copy_free_variables(Builder& b) {
  int count = b.at().arg;
  int first = b.frame->unit.bytecode.locals - count;
  Value* function = b.path.slots[b.frame->base].value;
  std::optional<std::vector<Value*>> cells;
  if (function->shape) {
    cells = known_items(b, function->fields[2]);
  } else if (function->constant) {
    cells = known_items(b, b.constant(PyFunction_GET_CLOSURE(function->constant)));
  }
  for (int i = 0; i < count; i++) {
    if (cells) {
      assign(b, first + i, (*cells)[i]);
      continue;
    }
    Instr* closure = b.load(Rep::Object, {b.box(function), layout.function.closure});
    Instr* cell = b.load(Rep::Object, {closure, layout.tuple_items + 8 * i});
    if (function->object->has(ir::kStable)) cell->flags |= ir::kStable;
    assign(b, first + i, b.object(cell, &PyCell_Type));
  }
}

void load_cell(Builder& b) {
  Value* cell = bound_local(b, b.at().arg);
  if (cell->shape) {
    Value* content = cell->fields[0];
    if (content->maybe_absent) b.guard(Cond::Ne, content->object, b.immortal(cpython::absent()));
    content->maybe_absent = content->is_absent();
    return b.push(content);
  }
  Instr* content = b.load(Rep::Object, {b.box(cell), layout.cell_value, heap::kCells});
  // No watcher reports on cells. One that holds a function seldom changes, so a guard can fold it.
  PyObject* now = cell->constant && !b.site().trouble ? PyCell_GET(cell->constant) : nullptr;
  if (now && PyFunction_Check(now) && b.depend(b.tree.function_node(now).code)) {
    b.guard(Cond::Eq, content, b.immortal(now));
    Value* function = b.object(content, &PyFunction_Type);
    function->constant = now;
    return b.push(function);
  }
  b.guard(Cond::Ne, content, b.null());
  b.push(b.object(content));
}

void store_cell(Builder& b) {
  Value* cell = bound_local(b, b.at().arg);
  if (cell->shape && !b.reaches(b.top(), cell)) {
    return finish_store(b, std::exchange(cell->fields[0], b.top()));
  }
  Address address{b.box(cell), layout.cell_value, heap::kCells};
  Instr* old = b.load(Rep::Object, address);
  const jit::Site& site = b.site();
  if (site.has(jit::kOldFilled) && !site.has(jit::kOldEmpty) && !site.trouble) {
    b.guard(Cond::Ne, old, b.null());
    return finish_store(b, replace(b, address, old, b.top(), 1));
  }
  b.box(b.top());
  b.either(
      b.compare(Cond::Ne, old, b.null()),
      [&] { finish_store(b, replace(b, address, old, b.top(), -1)); },
      [&] { b.store(address, b.top()->object), b.finish({}); });
}

ktree::Namespace* globals_for(const Builder& b) {
  bool by_name = b.at().opcode == Opcode::LoadName || b.at().opcode == Opcode::StoreName;
  return by_name && !b.frame->unit.names_are_global ? nullptr : b.frame->globals;
}

std::optional<Address> slot_of(Builder& b, ktree::Namespace& space, PyObject* name) {
  PyObject** slot = cpython::is_namespace(space.dict) ? space.slot_of(name) : nullptr;
  if (!slot || !b.depend(space.binding(name).slot)) return std::nullopt;
  return Address{b.address(slot), 0, heap::global(reinterpret_cast<intptr_t>(slot) / 16)};
}

void guard_no_placeholder(Builder& b, const Value* value) {
  Instr* type = b.load(Rep::Int, {value->object, layout.type, heap::kWorld});
  b.guard(Cond::Ne, type, b.address(found.placeholder));
}

}  // namespace

void lower_variable(Builder& b) {
  const Instruction& at = b.at();
  switch (at.opcode) {
    case Opcode::LoadFast:
    case Opcode::LoadFastChecked: {
      Value* first = bound_local(b, at.arg, at.opcode == Opcode::LoadFastChecked);
      Value* second = at.second >= 0 && b.alive() ? bound_local(b, at.second) : nullptr;
      b.push(first);
      if (second) b.push(second);
      return;
    }
    case Opcode::LoadFastAndClear: return b.push(assign(b, at.arg, b.absent()));
    case Opcode::DeleteFast: {
      bound_local(b, at.arg, true);
      Value* old = assign(b, at.arg, b.absent());
      return b.release({&old, 1}, {b.frame->index + 1});
    }
    case Opcode::MakeCell: {
      Value* content = b.local(at.arg);
      assign(b, at.arg, b.virtual_object({Kind::Cell, &PyCell_Type}, {&content, 1}));
      return;
    }
    case Opcode::CopyFreeVars: return copy_free_variables(b);
    case Opcode::LoadCell: return load_cell(b);
    case Opcode::StoreCell: return store_cell(b);
    default: return store_locals(b);
  }
}

Value* read_name(Builder& b, ktree::Namespace& space, PyObject* name) {
  if (!cpython::is_namespace(space.dict)) return nullptr;
  PyObject* value = cpython::find_name(space.dict, name);
  if (cpython::is_placeholder(value)) return nullptr;
  if (b.depend(space.binding(name).value)) return b.constant(value);
  if (std::optional<Address> slot = slot_of(b, space, name)) {
    return b.object(b.load(Rep::Object, *slot));
  }
  return nullptr;
}

bool lower_load_name(Builder& b) {
  ktree::Namespace* globals = globals_for(b);
  Value* value = globals ? read_name(b, *globals, b.at().object) : nullptr;
  if (value && value->is_absent()) value = read_name(b, *b.frame->builtins, b.at().object);
  if (!value || value->is_absent()) return false;
  b.push(value);
  if (b.at().pushes == 2) b.push(b.absent());
  return true;
}

// The store goes past the watchers, so the name must be one that nothing folds.
bool lower_store_name(Builder& b) {
  ktree::Namespace* globals = globals_for(b);
  if (!globals || !b.site().has(jit::kOldFilled) || b.site().trouble ||
      !PyObject_GC_IsTracked(globals->dict)) {
    return false;
  }
  std::optional<Address> slot = slot_of(b, *globals, b.at().object);
  if (!slot) return false;
  ktree::Edge& edge = globals->binding(b.at().object).value;
  b.lessons.retry |= edge.holds() && std::ranges::count(b.assumptions.edges, &edge);
  while (edge.holds()) edge.change(0);
  Instr* watchers = b.load(Rep::Int, {b.address(globals->dict), layout.dict_watchers, heap::kWorld,
                                      nullptr, ir::Width::U8});
  if (found.placeholder) {
    watchers = b.arithmetic(Op::And, watchers, b.integer(~layout.placeholder_watchers));
    // Whoever reads the slot relies on the watcher to tell of a placeholder.
    if (b.top()->type == found.placeholder) return false;
    if (!b.top()->type && b.top()->object) guard_no_placeholder(b, b.top());
  }
  b.guard(Cond::Eq, watchers, b.integer(1 << b.tree.dict_watcher()));
  Instr* old = b.load(Rep::Object, *slot);
  finish_store(b, replace(b, *slot, old, b.top(), 1));
  return true;
}

Value* replace(Builder& b, const Address& address, Instr* old, Value* value, int seen) {
  Value* replaced = b.object(old);
  bool trusted = seen >= 0 && !b.site().trouble;
  bool numeric = value->type == &PyFloat_Type || value->type == &PyLong_Type;
  if (trusted && numeric && value->raw && !value->object &&
      b.expected_type(replaced, seen) == value->type) {
    b.guard_type(replaced, value->type);
    value->object = b.access(Op::StoreNumber, Rep::Object, {value->raw, old}, address);
    value->object->type = reinterpret_cast<int64_t>(value->type);
    b.changed();
    return nullptr;
  }
  bool immortal = trusted && b.site().has(jit::kOldFilled) && !b.site().has(jit::kOldMortal) &&
                  (value->type == &PyBool_Type || value->constant);
  if (immortal)
    b.guard(Cond::Lt, b.load(Rep::Int, {old, 0, 0, nullptr, ir::Width::I32}), b.integer(0));
  b.store(address, b.box(value));
  if (immortal) return nullptr;
  b.emit(Op::Adopt, Rep::None, {old});
  return replaced;
}

void finish_store(Builder& b, Value* replaced, std::initializer_list<Value*> results) {
  b.finish(results, {&replaced, replaced ? 1U : 0U});
}

}  // namespace ktjit::frontend
