// Recognizing builtins, and those of them that deal with classes and iterators.
#include "jit/frontend/builtins.h"

#include <map>

#include "cpython/memory.h"
#include "jit/frontend/builtin_call.h"
#include "jit/frontend/fusion.h"

namespace ktjit::frontend {
namespace {

using jit::Target;
using Kind = Shape::Kind;

struct Table {
  Table() {
    for (auto family : {core_builtins(), numeric_builtins(), container_builtins()}) {
      for (const Builtin& row : family) {
        numbers[{row.owner, row.name}] = static_cast<uint16_t>(rows.size());
        rows.push_back(&row);
      }
    }
  }
  uint16_t find(std::string_view owner, std::string_view name) const {
    auto found = numbers.find({owner, name});
    return found == numbers.end() ? 0 : found->second;
  }

  std::vector<const Builtin*> rows{nullptr};
  std::map<std::pair<std::string_view, std::string_view>, uint16_t> numbers;
};

const Table& table() {
  static const auto* table = new Table;
  return *table;
}

// The module, or the class written in C, whose table of methods has this definition.
std::string_view owner_of(PyObject* self, const PyMethodDef* definition) {
  if (PyModule_Check(self)) {
    const PyModuleDef* module = PyModule_GetDef(self);
    return module ? module->m_name : "";
  }
  if (self == as_object(&PyTuple_Type)) return "type tuple";
  for (PyTypeObject* type = Py_TYPE(self); type; type = type->tp_base) {
    const PyMethodDef* method = type->tp_methods;
    while (method && method->ml_name && method != definition) method++;
    if (method == definition) return type->tp_name;
  }
  return "";
}

bool is_module_name(std::string_view owner) {
  return owner == "builtins" || owner == "math" || owner == "_heapq";
}

// 1 or 0, or -1 if the object could claim another class than its own.
intptr_t is_instance(PyObject* object, PyTypeObject* type) {
  PyTypeObject* own = Py_TYPE(object);
  if (PyType_IsSubtype(own, type)) return 1;
  return cpython::admits_its_class(own) ? 0 : -1;
}

const ir::Helper kIsInstance =
    helper<is_instance>({.name = "is_instance", .traits = ir::kValue, .heap = heap::kWorld});

Instr* instance_of(Builder& b, Value* value, Value* wanted) {
  PyObject* known = wanted->constant;
  if (!known || !PyType_Check(known)) return nullptr;
  auto* type = as<PyTypeObject>(known);
  if (value->type == type) return b.integer(1);
  PyObject* check = KTJIT_NAME("__instancecheck__");
  if (cpython::lookup_in_class(Py_TYPE(type), check) !=
          cpython::lookup_in_class(&PyType_Type, check) ||
      !b.depend_on_instances(Py_TYPE(type)) || !b.depend_on_lookup(Py_TYPE(type), check)) {
    return nullptr;
  }
  if (!value->type) {
    if (b.site().trouble) return nullptr;
    Instr* outcome = b.call(kIsInstance, {b.box(value), b.address(type)});
    b.guard_within(outcome, 0, INT64_MAX);
    return b.narrow(outcome, {0, 1});
  }
  if (!b.depend_on_class(value->type)) return nullptr;
  if (PyType_IsSubtype(value->type, type)) return b.integer(1);
  bool honest =
      cpython::admits_its_class(value->type) &&
      b.depend_on_lookups(value->type, {KTJIT_NAME("__class__"), KTJIT_NAME("__getattr__"),
                                        KTJIT_NAME("__getattribute__")});
  return honest ? b.integer(0) : nullptr;
}

bool lower_isinstance(BuiltinCall& call) {
  Builder& b = call.b;
  if (split_by_class(b, 1, 1, b.frame->index)) return true;
  if (call.args[1]->type == &PyList_Type) return false;
  call.type(0);
  Instr* outcome = b.integer(0);
  for (Value* wanted : known_items(b, call.args[1]).value_or(std::vector{call.args[1]})) {
    Instr* one = instance_of(b, call.args[0], wanted);
    if (!one) return false;
    outcome = b.arithmetic(Op::Or, outcome, one);
    if (one->is_const(1)) break;
  }
  return call.give(b.boolean(outcome));
}

bool lower_type(BuiltinCall& call) {
  Builder& b = call.b;
  if (PyTypeObject* type = call.type(0)) return call.give(b.constant(as_object(type)));
  return call.give(b.object(b.load(Rep::Object, {b.box(call.args[0]), layout.type, heap::kWorld})));
}

bool lower_len(BuiltinCall& call) {
  return call.type(0) && call.give(length_of(call.b, call.args[0]));
}

bool lower_bool(BuiltinCall& call) {
  Instr* truth = truth_of(call.b, call.args[0], call.operand(0));
  return truth && call.give(call.b.boolean(truth));
}

bool lower_range(BuiltinCall& call) {
  Builder& b = call.b;
  for (size_t i = 0; i < call.args.size(); i++) {
    if (call.type(i) != &PyLong_Type || !call.integer(i)) return false;
  }
  std::vector<Value*> fields = call.args;
  if (fields.size() == 1) fields.insert(fields.begin(), b.number(b.integer(0)));
  if (fields.size() == 2) fields.push_back(b.number(b.integer(1)));
  b.guard(Cond::Ne, fields[2]->raw, b.integer(0));
  return call.give(b.virtual_object({Kind::Range, &PyRange_Type}, fields));
}

bool lower_enumerate(BuiltinCall& call) {
  Builder& b = call.b;
  Instr* start = call.args.size() == 2 ? call.integer(1) : b.integer(0);
  Value* inner = start ? iterator_over(b, call.args[0], call.operand(0)) : nullptr;
  if (!inner) return false;
  Value* fields[] = {inner, b.number(start), b.constant(Py_None)};
  return call.give(b.virtual_object({Kind::Enumerate}, fields));
}

bool lower_zip(BuiltinCall& call) {
  std::vector<Value*> fields;
  for (size_t i = 0; i < call.args.size(); i++) {
    fields.push_back(iterator_over(call.b, call.args[i], call.operand(i)));
    if (!fields.back()) return false;
  }
  fields.resize(2 * fields.size(), call.b.constant(Py_None));
  return call.give(call.b.virtual_object({Kind::Zip}, fields));
}

bool lower_reversed(BuiltinCall& call) {
  Builder& b = call.b;
  Value* sequence = call.args[0];
  if (call.type(0) == &PyList_Type) {
    Value* fields[] = {sequence,
                       b.number(b.arithmetic(Op::Sub, length_of(b, sequence), b.integer(1)))};
    return call.give(b.virtual_object({Kind::ReversedList}, fields));
  }
  Value* forward =
      sequence->is(Kind::Range) ? iterator_over(b, sequence, call.operand(0)) : nullptr;
  if (!forward || !forward->fields[2]->raw->is_const(1)) return false;
  auto before = [&](int field) {
    return b.number(b.arithmetic(Op::Sub, forward->fields[field]->raw, b.integer(1)));
  };
  Value* fields[] = {before(1), before(0), b.number(b.integer(-1))};
  return call.give(b.virtual_object({Kind::RangeIterator}, fields));
}

// `tuple.__new__(cls, items)`, with which a named tuple is made.
bool lower_tuple_new(BuiltinCall& call) {
  Builder& b = call.b;
  PyObject* known = call.args[1]->constant;
  auto items = known_items(b, call.args[2]);
  if (!known || !PyType_Check(known) || !items || items->empty()) return false;
  auto* type = as<PyTypeObject>(known);
  return cpython::is_plain_tuple_class(type) && b.depend_on_instances(type) &&
         b.depend_on_lookup(type, KTJIT_NAME("__del__")) &&
         call.give(b.virtual_object({Kind::Tuple, type}, *items));
}

// For a builtin that starts by making a list of its last argument. It is then called with that.
bool lower_listing(BuiltinCall& call) {
  collect_argument(call);
  return !call.b.alive();
}

bool has_kind(PyTypeObject* type, char kind) {
  switch (kind) {
    case 's': return type == &PyUnicode_Type;
    case 'b': return type == &PyBytes_Type;
    case 'i': return is_integral(type);
    default: return is_real(type);
  }
}

bool call_quietly(BuiltinCall& call, const Builtin& row) {
  if (call.args.size() > row.quiet.size() || call.b.site().trouble) return false;
  for (size_t i = 0; i < call.args.size(); i++) {
    if (row.quiet[i] != '.' && !has_kind(call.type(i), row.quiet[i])) return false;
  }
  return call.give(call.b.quietly(row.result, row.writes));
}

// Makes sure that the callable is the builtin that the profile has seen.
bool guard_builtin(Builder& b, Value* callable, const Target& target) {
  bool descriptor = target.kind == Target::Kind::Descriptor;
  if (callable->shape || b.site().trouble) return false;
  b.guard_type(callable, descriptor ? &PyMethodDescr_Type : &PyCFunction_Type);
  int offset = descriptor ? layout.descriptor_definition : layout.builtin_definition;
  if (!b.alive()) return false;
  b.guard(Cond::Eq, b.load(Rep::Int, {callable->object, offset}), b.address(target.definition),
          Reason::Type);
  return true;
}

}  // namespace

void collect_argument(BuiltinCall& call) {
  Builder& b = call.b;
  Value* list = fuse(b, call.args.back(), Consumer::List);
  if (!list || !b.alive()) return;
  // The paths within the generator had their own copies of all values.
  Value* generator = b.pop();
  b.push(list);
  b.release({&generator, 1}, {b.frame->index});
  for (size_t i = 0; i < call.args.size(); i++) {
    if (i + b.at().arg + !b.operand(1)->is_absent() >= call.args.size()) {
      call.args[i] = b.top(static_cast<int>(call.args.size() - 1 - i));
    }
  }
}

std::span<const Builtin> core_builtins() {
  static const Builtin rows[] = {
      {"builtins", "isinstance", 2, 2, lower_isinstance},
      {"builtins", "len", 1, 1, lower_len},
      {"", "type", 1, 1, lower_type},
      {"", "bool", 1, 1, lower_bool},
      {"", "range", 1, 3, lower_range},
      {"", "enumerate", 1, 2, lower_enumerate},
      {"", "zip", 2, 3, lower_zip},
      {"", "reversed", 1, 1, lower_reversed},
      {"builtins", "sum", 1, 1, lower_consumer<Consumer::Sum>},
      {"builtins", "any", 1, 1, lower_consumer<Consumer::Any>},
      {"builtins", "all", 1, 1, lower_consumer<Consumer::All>},
      {"", "list", 1, 1, lower_consumer<Consumer::List>},
      {"", "set", 1, 1, lower_consumer<Consumer::Set>},
      {"", "tuple", 1, 1, lower_listing},
      {"builtins", "sorted", 1, 1, lower_listing},
      {"type tuple", "__new__", 3, 3, lower_tuple_new},
  };
  return rows;
}

Target identify_builtin(PyObject* callable) {
  bool descriptor = Py_IS_TYPE(callable, &PyMethodDescr_Type);
  if (!descriptor && !PyCFunction_CheckExact(callable)) return {};
  Target target{descriptor ? Target::Kind::Descriptor : Target::Kind::Builtin};
  const PyMethodDef* definition = descriptor ? as<PyMethodDescrObject>(callable)->d_method
                                             : as<PyCFunctionObject>(callable)->m_ml;
  PyObject* self = descriptor ? nullptr : as<PyCFunctionObject>(callable)->m_self;
  if (!descriptor && !self) return target;
  target.builtin =
      table().find(descriptor ? PyDescr_TYPE(callable)->tp_name : owner_of(self, definition),
                   definition->ml_name);
  // Only the standard library's definitions are sure to outlive the profile.
  if (target.builtin) target.definition = definition;
  return target;
}

bool lower_builtin_call(Builder& b, Value* callable) {
  if (b.at().opcode != Opcode::Call) return false;
  PyObject* known = callable->constant;
  Value* self = b.operand(1)->is_absent() ? nullptr : b.operand(1);
  if (known && known == cpython::lookup_in_class(&PyBaseObject_Type, KTJIT_NAME("__setattr__"))) {
    return b.at().arg + (self != nullptr) == 3 && lower_plain_store(b);
  }
  if (known && known == cpython::lookup_in_class(&PyBaseObject_Type, KTJIT_NAME("__init__")) &&
      self && b.at().arg == 0) {
    b.finish({b.constant(Py_None)});
    return true;
  }
  Target target;
  if (known && PyType_Check(known)) {
    if (PyType_HasFeature(as<PyTypeObject>(known), Py_TPFLAGS_HEAPTYPE)) return false;
    target.builtin = table().find("", as<PyTypeObject>(known)->tp_name);
  } else if (known) {
    target = identify_builtin(known);
  } else if (b.targets().count == 1 && !b.targets().open) {
    target = b.targets().items[0];
  }
  const Builtin* row = table().rows[target.builtin];
  bool unbound = target.kind == Target::Kind::Descriptor;
  if (!row || unbound != (self != nullptr)) return false;
  if (!known && !guard_builtin(b, callable, target)) return !b.alive();
  bool bound = target.kind == Target::Kind::Builtin && !is_module_name(row->owner);
  if (bound) {
    self = known ? b.constant(PyCFunction_GET_SELF(known))
                 : b.object(b.load(Rep::Object, {callable->object, layout.builtin_self}));
  }
  BuiltinCall call{b, {}, self ? 0 : 1};
  if (self) call.args.push_back(self);
  for (int i = 0; i < b.at().arg; i++) call.args.push_back(b.operand(i + 2));
  if (call.args.size() < row->least || call.args.size() > row->most) return false;
  return (row->lower && row->lower(call)) || !b.alive() || call_quietly(call, *row);
}

}  // namespace ktjit::frontend
