// Finding out what a call calls.
#include "cpython/interpreter/calls.h"

#include "cpython/memory/memory.h"
#include "cpython/objects/attributes.h"
#include "cpython/objects/tables.h"
#include "jit/frontend/builtins/table.h"
#include "jit/frontend/foreign/ctypes.h"
#include "jit/frontend/lowering.h"

namespace ktjit::frontend {
namespace {

using ir::Continuation;
using jit::Target;
using Kind = Shape::Kind;

// The operands of a call, with `self` among the arguments.
struct Arguments {
  std::vector<Value*> values;
  std::vector<PyObject*> names;
};

Value*& callable(Builder& b) { return b.path.slots[b.path.slots.size() - b.at().pops].value; }
Value*& self(Builder& b) { return b.path.slots[b.path.slots.size() - b.at().pops + 1].value; }

bool all_targets_are(const Builder& b, Target::Kind kind) {
  const ktree::Few<Target>& targets = b.targets();
  return targets.count && !targets.open && !b.site().trouble &&
         std::ranges::all_of(targets, [&](const Target& target) { return target.kind == kind; });
}

// After a generic lookup of a method, only the profile says whether there is a `self`.
bool settle_self(Builder& b) {
  Value* value = self(b);
  if (!value->maybe_absent || value->is_absent()) return true;
  bool with = b.site().has(jit::kWithSelf);
  if (with == b.site().has(jit::kWithoutSelf) || b.site().trouble) return false;
  b.guard(with ? Cond::Ne : Cond::Eq, value->object, b.immortal(cpython::absent()), Reason::Type);
  with ? void(value->maybe_absent = false) : void(self(b) = b.absent());
  return true;
}

// The interpreter does the same, so the stack stays one that it can go on from.
void open_bound_method(Builder& b) {
  Value* method = callable(b);
  if (!self(b)->is_absent()) return;
  if (method->is(Kind::Method)) {
    callable(b) = method->fields[0];
    self(b) = method->fields[1];
  } else if (method->constant && PyMethod_Check(method->constant)) {
    callable(b) = b.constant(PyMethod_GET_FUNCTION(method->constant));
    self(b) = b.constant(PyMethod_GET_SELF(method->constant));
  } else if (!method->constant && !method->shape &&
             all_targets_are(b, Target::Kind::BoundFunction)) {
    b.guard_type(method, &PyMethod_Type);
    if (!b.alive()) return;
    callable(b) = b.object(b.load(Rep::Object, {method->object, layout.method_function}));
    self(b) = b.object(b.load(Rep::Object, {method->object, layout.method_self}));
  } else {
    return;
  }
  b.changed();
  b.release({&method, 1}, {b.frame->index});
}

Unit* unit_of_virtual(Builder& b, const Value* function) {
  PyObject* code = function->fields[0]->constant;
  const Value* maker = function->fields[1];
  // The function that made it is running, or else its globals are unknown.
  for (const Activation* frame = b.frame; frame && code; frame = frame->caller) {
    if (b.path.slots[frame->base].value != maker || !frame->globals) continue;
    Unit* unit = b.environment.unit(as<PyCodeObject>(code), frame->globals->dict);
    bool same = unit && (!unit->globals || (unit->globals == frame->globals->id &&
                                            unit->builtins == frame->builtins->id));
    return same ? unit : nullptr;
  }
  return nullptr;
}

Unit* unit_of_constant(Builder& b, PyObject* function) {
  if (!cpython::is_ordinary_function(function)) return nullptr;
  Unit* unit = b.environment.unit(function);
  if (!unit || !b.depend(b.tree.function_node(function).code)) return nullptr;
  ktree::Namespace* globals = b.tree.module_node(unit->globals);
  ktree::Namespace* builtins = b.tree.module_node(unit->builtins);
  const auto* known = as<PyFunctionObject>(function);
  bool same = !globals || !builtins ||
              (globals->dict == known->func_globals && builtins->dict == known->func_builtins);
  return same ? unit : nullptr;
}

Instr* code_of(Builder& b, const Value* function) {
  return b.load(Rep::Int, {function->object, layout.function.code, heap::kWorld});
}

// The units of the profile's targets, if all are Python functions that can be compiled.
std::vector<Unit*> seen_units(Builder& b) {
  if (!all_targets_are(b, Target::Kind::Function) &&
      !all_targets_are(b, Target::Kind::BoundFunction)) {
    return {};
  }
  std::vector<Unit*> units;
  for (const Target& target : b.targets()) {
    Unit* unit = b.environment.unit(target.id);
    if (!unit || !b.depend_on_unit(*unit)) return {};
    units.push_back(unit);
  }
  return units;
}

bool call_function(Builder& b, Unit* unit, Arguments arguments) {
  Invocation call{callable(b), unit, std::move(arguments.values), std::move(arguments.names)};
  return unit && invoke(b, call);
}

bool has_plain_new(Builder& b, PyTypeObject* type) {
  return type->tp_new == PyBaseObject_Type.tp_new && cpython::is_plain_class(type) &&
         !PyType_HasFeature(type, Py_TPFLAGS_IS_ABSTRACT) &&
         b.depend_on_lookups(type, {KTJIT_NAME("__del__"), KTJIT_NAME("__abstractmethods__")});
}

// A class with only a `__new__` of its own, as a named tuple has.
bool call_new(Builder& b, PyTypeObject* type, Arguments arguments) {
  cpython::Attribute method = cpython::attribute_of_class(type, KTJIT_NAME("__new__"));
  if (method.kind != cpython::Attribute::Kind::Value || !PyFunction_Check(method.object) ||
      b.at().opcode == Opcode::CallSpread) {
    return false;
  }
  guard_wrapped_function(b, method);
  arguments.values.insert(arguments.values.begin(), callable(b));
  Invocation call{b.constant(method.object), unit_of_constant(b, method.object),
                  std::move(arguments.values), std::move(arguments.names), Continuation::Operator};
  for (int i = 0; i < b.at().pops; i++) call.kept.push_back(b.operand(i));
  return call.unit && invoke(b, call);
}

bool construct(Builder& b, PyTypeObject* type, Arguments arguments) {
  PyTypeObject* meta = Py_TYPE(type);
  if (PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE) || meta->tp_call != PyType_Type.tp_call ||
      !b.depend_on_instances(meta) || !b.depend_on_lookup(meta, KTJIT_NAME("__call__")) ||
      !b.depend_on_instances(type) ||
      !b.depend_on_lookups(type, {KTJIT_NAME("__new__"), KTJIT_NAME("__init__")})) {
    return false;
  }
  bool has_init = type->tp_init != PyBaseObject_Type.tp_init;
  if (!has_plain_new(b, type)) return !has_init && call_new(b, type, std::move(arguments));
  Value* instance = b.virtual_object({Kind::Instance, type}, {});
  if (!has_init) {
    if (arguments.values.empty()) b.finish({instance});
    return arguments.values.empty();
  }
  PyObject* init = cpython::lookup_in_class(type, KTJIT_NAME("__init__"));
  Unit* unit = init ? unit_of_constant(b, init) : nullptr;
  if (!unit) return false;
  arguments.values.insert(arguments.values.begin(), instance);
  Invocation call{b.constant(init),
                  unit,
                  std::move(arguments.values),
                  std::move(arguments.names),
                  Continuation::Init,
                  {callable(b), instance}};
  return invoke(b, call);
}

bool call_instance(Builder& b, Arguments arguments) {
  PyTypeObject* type = b.type_of(callable(b), 0);
  PyObject* method = type ? cpython::lookup_in_class(type, KTJIT_NAME("__call__")) : nullptr;
  Unit* unit = method ? unit_of_constant(b, method) : nullptr;
  if (!unit || !b.depend_on_lookup(type, KTJIT_NAME("__call__"))) return false;
  // The interpreter goes through C for this, and so holds the arguments until it returns.
  Invocation call{b.constant(method), unit, {callable(b)}, std::move(arguments.names)};
  call.arguments.insert(call.arguments.end(), arguments.values.begin(), arguments.values.end());
  for (int i = 0; i < b.at().pops; i++) call.kept.push_back(b.operand(i));
  return invoke(b, call);
}

// `gather` gives the arguments on the path at hand.
bool call_known(Builder& b, const std::function<Arguments()>& gather) {
  Value* target = callable(b);
  if (target->is(Kind::Function)) return call_function(b, unit_of_virtual(b, target), gather());
  if (target->constant && PyFunction_Check(target->constant)) {
    return call_function(b, unit_of_constant(b, target->constant), gather());
  }
  bool spread = b.at().opcode == Opcode::CallSpread;
  if (PyObject* known = b.site().trouble ? target->constant : guard_target(b, target)) {
    if (PyType_Check(known) && construct(b, as<PyTypeObject>(known), gather())) return true;
  }
  std::vector<Unit*> units =
      target->constant || target->shape ? std::vector<Unit*>() : seen_units(b);
  if (units.empty()) {
    return !spread && (lower_builtin_call(b, target) ||
                       (self(b)->is_absent() && (lower_memoized_call(b) || lower_foreign_call(b) ||
                                                 call_instance(b, gather()))));
  }
  b.guard_type(target, &PyFunction_Type);
  std::vector<Path> ends;
  for (size_t arm = 0; arm < units.size() && b.alive(); arm++) {
    Instr* matches = b.compare(Cond::Eq, code_of(b, callable(b)), b.address(units[arm]->code));
    Path others = arm + 1 < units.size() ? b.fork(matches) : b.dead_path();
    if (arm + 1 == units.size()) b.guard_that(matches, Reason::Type);
    guard_namespaces(b, callable(b), *units[arm]);
    if (b.alive() && !call_function(b, units[arm], gather())) {
      b.generic(spread ? cpython::call_spread_taking : cpython::call_taking, true);
    }
    ends.push_back(b.take_path());
    b.resume_path(std::move(others));
  }
  b.merge(ends);
  return true;
}

// C code borrows its arguments, so they need not be counted for it.
bool calls_only_c(Builder& b) {
  auto is_c = [](const Target& target) {
    return target.kind == Target::Kind::Builtin || target.kind == Target::Kind::Descriptor;
  };
  Value* target = callable(b);
  if (!target->type && b.targets().count && !b.targets().open && !b.site().trouble &&
      std::ranges::all_of(b.targets(), is_c) && self(b)->is_absent()) {
    if (all_targets_are(b, Target::Kind::Builtin)) b.guard_type(target, &PyCFunction_Type);
  }
  return target->type && target->type != &PyFunction_Type && target->type != &PyMethod_Type;
}

std::optional<Arguments> spread_arguments(Builder& b) {
  Value* positional = b.operand(2);
  Value* keywords = b.at().pops > 3 && !b.operand(3)->is_absent() ? b.operand(3) : nullptr;
  if (keywords && !keywords->is(Kind::Dict)) return std::nullopt;
  Arguments arguments;
  if (auto items = known_items(b, positional)) {
    arguments.values = std::move(*items);
  } else {
    // A tuple that nothing else holds would have to die before the call starts.
    const jit::Site& site = b.site();
    if (!site.detail || site.detail > 9 || site.has(jit::kMixedDetail) || site.trouble ||
        !b.is_reachable(positional, b.path.slots.size() - b.at().pops) ||
        b.type_of(positional, 2) != &PyTuple_Type) {
      return std::nullopt;
    }
    b.guard(Cond::Eq, length_of(b, positional), b.integer(site.detail - 1));
    for (int i = 0; i < site.detail - 1; i++) {
      arguments.values.push_back(item_of(b, positional, b.integer(i)));
    }
  }
  for (size_t i = 0; keywords && i < keywords->fields.size(); i += 2) {
    if (!keywords->fields[i]->constant) return std::nullopt;
    arguments.names.push_back(keywords->fields[i]->constant);
    arguments.values.push_back(keywords->fields[i + 1]);
  }
  return arguments;
}

}  // namespace

void enter_namespaces(Builder& b, Activation& activation) {
  ktree::Namespace* globals = b.tree.module_node(activation.unit.globals);
  ktree::Namespace* builtins = b.tree.module_node(activation.unit.builtins);
  if (!globals || !builtins) return;
  b.depend(globals->alive);
  b.depend(builtins->alive);
  activation.globals = globals;
  activation.builtins = builtins;
}

void guard_namespaces(Builder& b, Value* function, const Unit& unit) {
  ktree::Namespace* globals = b.tree.module_node(unit.globals);
  ktree::Namespace* builtins = b.tree.module_node(unit.builtins);
  if (!globals || !builtins) return;
  for (auto [offset, space] : {std::pair(layout.function.globals, globals),
                               std::pair(layout.function.builtins, builtins)}) {
    b.depend(space->alive);
    b.guard(Cond::Eq, b.load(Rep::Int, {function->object, offset}), b.address(space->dict),
            Reason::Type);
  }
}

bool invoke_function(Builder& b, PyObject* function, std::initializer_list<Value*> arguments,
                     Continuation continuation) {
  Unit* unit = unit_of_constant(b, function);
  if (!unit) return false;
  Invocation call{b.constant(function), unit, arguments, {}, continuation};
  // The interpreter moves the operands into the new frame only for a subscript or a property.
  bool moves = b.at().opcode == Opcode::Subscript ||
               (b.at().opcode == Opcode::LoadAttr && arguments.size() == 1);
  for (int i = 0; !moves && i < b.at().pops; i++) call.kept.push_back(b.operand(i));
  return invoke(b, call);
}

bool invoke_special(Builder& b, PyObject* name, std::initializer_list<Value*> arguments,
                    Continuation continuation) {
  PyTypeObject* type = (*arguments.begin())->type;
  PyObject* method = type ? cpython::lookup_in_class(type, name) : nullptr;
  return method && PyFunction_Check(method) && b.depend_on_lookup(type, name) &&
         invoke_function(b, method, arguments, continuation);
}

Instr* evaluate_special(Builder& b, PyObject* name, std::initializer_list<Value*> arguments,
                        PyTypeObject* result) {
  PyTypeObject* type = (*arguments.begin())->type;
  PyObject* method = type ? cpython::lookup_in_class(type, name) : nullptr;
  Unit* unit = method ? unit_of_constant(b, method) : nullptr;
  if (!unit || !b.depend_on_lookup(type, name)) return nullptr;
  Invocation call{b.constant(method), unit, arguments};
  return evaluate_purely(b, call, result);
}

bool lower_enter_with(Builder& b) {
  PyTypeObject* type = b.type_of(b.top(), 0);
  PyObject* enter = type ? cpython::lookup_in_class(type, KTJIT_NAME("__enter__")) : nullptr;
  PyObject* exit = enter ? cpython::lookup_in_class(type, KTJIT_NAME("__exit__")) : nullptr;
  Unit* unit = exit && PyFunction_Check(exit) ? unit_of_constant(b, enter) : nullptr;
  if (!unit || !b.depend_on_lookups(type, {KTJIT_NAME("__enter__"), KTJIT_NAME("__exit__")}))
    return false;
  Value* fields[] = {b.constant(exit), b.top()};
  Invocation call{.function = b.constant(enter),
                  .unit = unit,
                  .arguments = {b.top()},
                  .first_result = b.virtual_object({Kind::Method, &PyMethod_Type}, fields)};
  return invoke(b, call);
}

void lower_call(Builder& b) {
  const Instruction& at = b.at();
  PyObject* names = at.opcode == Opcode::CallKeywords ? b.top()->constant : nullptr;
  auto gather = [&] {
    Arguments arguments;
    for (int i = self(b)->is_absent() ? 2 : 1; i < at.arg + 2; i++) {
      arguments.values.push_back(b.operand(i));
    }
    for (int i = 0; names && i < Py_SIZE(names); i++) {
      arguments.names.push_back(PyTuple_GET_ITEM(names, i));
    }
    return arguments;
  };
  if (b.site().trouble < 2 && (names || at.opcode == Opcode::Call) && settle_self(b)) {
    open_bound_method(b);
    if (!b.alive() || call_known(b, gather)) return;
  }
  bool borrows = calls_only_c(b);
  if (b.alive()) b.generic(borrows ? cpython::call_borrowing : cpython::call_taking, !borrows);
}

void lower_call_spread(Builder& b) {
  if (b.site().trouble < 2 && spread_arguments(b) &&
      call_known(b, [&] { return *spread_arguments(b); })) {
    return;
  }
  if (b.alive()) b.generic(cpython::call_spread_taking, true);
}

bool lower_make_function(Builder& b) {
  if (b.at().opcode == Opcode::MakeFunction) {
    if (!b.frame->globals || (!b.frame->unit.bytecode.is_function && b.site().trouble))
      return false;
    // A module's frame may have a function with other globals than its own.
    if (!b.frame->unit.bytecode.is_function)
      guard_namespaces(b, b.path.slots[b.frame->base].value, b.frame->unit);
    // A function takes these from its globals when it is made, which may now be later.
    for (PyObject* name : {KTJIT_NAME("__name__"), KTJIT_NAME("__builtins__")}) {
      if (!b.depend(b.frame->globals->binding(name).value)) return false;
    }
    Value* fields[] = {b.top(), b.path.slots[b.frame->base].value, b.absent(), b.absent()};
    Shape shape{Kind::Function, &PyFunction_Type};
    PyObject* builtins = cpython::find_name(b.frame->globals->dict, KTJIT_NAME("__builtins__"));
    PyObject* module = cpython::find_name(b.frame->globals->dict, KTJIT_NAME("__name__"));
    if (builtins && PyModule_Check(builtins)) builtins = PyModule_GetDict(builtins);
    if (builtins == b.frame->builtins->dict && module != cpython::absent()) shape.module = module;
    b.finish({b.virtual_object(shape, fields)});
    return true;
  }
  auto attribute = static_cast<cpython::FunctionAttribute>(b.at().arg);
  bool closure = attribute == cpython::FunctionAttribute::Closure;
  Value* function = b.top();
  if (!function->is(Kind::Function) ||
      (!closure && attribute != cpython::FunctionAttribute::Defaults)) {
    return false;
  }
  function->fields[closure ? 2 : 3] = b.top(1);
  b.finish({function});
  return true;
}

}  // namespace ktjit::frontend
