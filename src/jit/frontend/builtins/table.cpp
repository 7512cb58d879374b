// Recognizing builtins, and calling those that run no foreign code.
#include "jit/frontend/builtins/table.h"

#include <map>

#include "cpython/interpreter/calls.h"
#include "cpython/objects/attributes.h"
#include "jit/frontend/builtins/call.h"
#include "jit/frontend/calls/fusion.h"

namespace ktjit::frontend {
namespace {

using jit::Target;

struct Table {
  Table() {
    for (auto family : {class_builtins(), iteration_builtins(), numeric_builtins(),
                        container_builtins(), text_builtins()}) {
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
  if (PyModule_Check(self)) return cpython::extension_name(self);
  if (self == as_object(&PyTuple_Type)) return "type tuple";
  for (PyTypeObject* type = Py_TYPE(self); type; type = type->tp_base) {
    const PyMethodDef* method = type->tp_methods;
    while (method && method->ml_name && method != definition) method++;
    if (method == definition) return type->tp_name;
  }
  return "";
}

bool is_module_name(std::string_view owner) {
  return owner == "builtins" || owner == "math" || owner == "_heapq" || owner == "_bisect" ||
         owner == "_operator" || owner == "_tracemalloc" || owner == "_ctypes";
}

// Listing one of these runs no foreign code.
bool is_container(PyTypeObject* type) {
  return type == &PyDict_Type || type == &PyRange_Type || is_set(type) ||
         type == &PyDictKeys_Type || type == &PyDictValues_Type || type == &PyDictItems_Type ||
         type == &PyUnicode_Type || type == &PyBytes_Type || type == &PyByteArray_Type ||
         is_list_or_tuple(type) || (type && cpython::is_deque_type(type));
}

bool has_kind(PyTypeObject* type, char kind) {
  switch (kind) {
    case 's': return type == &PyUnicode_Type;
    case 'b': return type == &PyBytes_Type;
    case 'c': return is_container(type);
    case 'i': return is_integral(type);
    default: return is_real(type);
  }
}

bool call_quietly(BuiltinCall& call, const Builtin& row) {
  if (call.args.size() > row.quiet.size() || call.b.site().trouble) return false;
  for (size_t i = 0; i < call.args.size(); i++) {
    if (row.quiet[i] != '.' && !has_kind(call.type(i), row.quiet[i])) return false;
  }
  return call.give(call.quietly(row.result, row.writes));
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

Value* BuiltinCall::quietly(PyTypeObject* result, ir::Heap writes) const {
  if (!definition) return b.quietly(result, writes);
  std::vector<Instr*> words{b.address(definition)};
  if (module) words.push_back(b.address(module));
  for (Value* argument : args) words.push_back(b.box(argument));
  return b.call_quietly(reinterpret_cast<const void*>(cpython::call_definition), words, result,
                        writes);
}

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
  PyObject* names = b.at().opcode == Opcode::CallKeywords ? b.top()->constant : nullptr;
  if (names ? Py_SIZE(names) != 1 : b.at().opcode != Opcode::Call) return false;
  PyObject* known = callable->constant;
  Value* self = b.operand(1)->is_absent() ? nullptr : b.operand(1);
  if (known && known == cpython::lookup_in_class(&PyBaseObject_Type, KTJIT_NAME("__setattr__"))) {
    return !names && b.at().arg + (self != nullptr) == 3 && lower_plain_store(b);
  }
  if (known && known == cpython::lookup_in_class(&PyBaseObject_Type, KTJIT_NAME("__init__")) &&
      self && b.at().arg == 0) {
    b.finish({b.constant(Py_None)});
    return true;
  }
  Target target;
  bool is_loose = callable->is(Shape::Kind::BoundBuiltin);
  if (is_loose) {
    if (self || !(known = callable->fields[0]->constant)) return false;
    self = callable->fields[1];
  }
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
  if (names &&
      (row->keyword.empty() || cpython::text_of(PyTuple_GET_ITEM(names, 0)) != row->keyword))
    return false;
  if (!known && !guard_builtin(b, callable, target)) return !b.alive();
  bool bound = target.kind == Target::Kind::Builtin && !is_module_name(row->owner);
  if (bound) {
    self = known ? b.constant(PyCFunction_GET_SELF(known))
                 : b.object(b.load(Rep::Object, {callable->object, layout.builtin_self}));
  }
  BuiltinCall call{b, {}, self ? 0 : 1};
  if (self) call.args.push_back(self);
  for (int i = 0; i < b.at().arg; i++) call.args.push_back(b.operand(i + 2));
  if (names) call.named = call.args.back(), call.args.pop_back();
  if (call.args.size() < row->least || call.args.size() > row->most) return false;
  // A descriptor checks the class of its `self`, and a call that passes it by must do that here.
  if (known && unbound && call.type(0) && PyType_IsSubtype(call.type(0), PyDescr_TYPE(known)) &&
      b.depend_on_class(call.type(0))) {
    call.definition = target.definition;
  } else if (known && target.kind == Target::Kind::Builtin) {
    call.definition = target.definition;
    call.module = bound ? nullptr : PyCFunction_GET_SELF(known);
  }
  if (call.definition &&
      !cpython::takes_directly(call.definition, call.args.size() - (self != nullptr))) {
    call.definition = nullptr;
  }
  return (row->lower && row->lower(call)) || !b.alive() || (!names && call_quietly(call, *row));
}

}  // namespace ktjit::frontend
