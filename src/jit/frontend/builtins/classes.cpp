// Builtins that ask about an object's class, or call one of its special methods.
#include "cpython/memory/memory.h"
#include "cpython/objects/attributes.h"
#include "jit/frontend/builtins/call.h"

namespace ktjit::frontend {
namespace {

const ir::Helper kIsInstance = helper<cpython::is_instance>(
    {.name = "is_instance", .traits = ir::kValue, .heap = heap::kWorld});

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

bool lower_callable(BuiltinCall& call) {
  Builder& b = call.b;
  Instr* type = b.load(Rep::Int, {b.box(call.args[0]), layout.type, heap::kWorld});
  Instr* slot = b.load(Rep::Int, {type, offsetof(PyTypeObject, tp_call), heap::kWorld});
  return call.give(b.boolean(b.compare(Cond::Ne, slot, b.integer(0))));
}

bool lower_len(BuiltinCall& call) {
  if (split_by_class(call.b, 0, 1, call.b.frame->index)) return true;
  return call.type(0) && call.give(size_of(call.b, call.args[0]));
}

bool lower_bool(BuiltinCall& call) {
  Instr* truth = truth_of(call.b, call.args[0], call.operand(0));
  return truth && call.give(call.b.boolean(truth));
}

bool lower_hash(BuiltinCall& call) {
  call.type(0);
  return call.give(hash_of(call.b, call.args[0]));
}

// `getattr` and `hasattr` with a constant name.
template <bool Gets>
bool lower_look_up(BuiltinCall& call) {
  Builder& b = call.b;
  int count = static_cast<int>(call.args.size());
  PyObject* name = call.args[1]->constant;
  if (!name || !PyUnicode_CheckExact(name)) return false;
  if (split_by_class(b, count - 1, 1, b.frame->index)) return true;
  if (!call.type(0)) return false;
  if (Gets && count == 2) return load_from_instance(b, call.args[0], name);
  std::optional<Lookup> found = look_up_plainly(b, call.args[0], name, Gets);
  if (!found) return false;
  if (!Gets) return call.give(b.boolean(found->present));
  if (found->present->is_const()) return call.give(found->present->imm ? found->take(b) : b.top());
  b.either(found->present, [&] { call.give(found->take(b)); }, [&] { call.give(b.top()); });
  return true;
}

// What runs after this call must have its frames, so the interpreter goes on from here.
bool lower_tracing(BuiltinCall& call) {
  call.b.exit(Reason::Finished);
  return true;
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
         call.give(b.virtual_object({Shape::Kind::Tuple, type}, *items));
}

}  // namespace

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

std::span<const Builtin> class_builtins() {
  static const Builtin rows[] = {
      {"builtins", "isinstance", 2, 2, lower_isinstance},
      {"builtins", "callable", 1, 1, lower_callable},
      {"builtins", "len", 1, 1, lower_len},
      {"builtins", "hash", 1, 1, lower_hash},
      {"builtins", "getattr", 2, 3, lower_look_up<true>},
      {"builtins", "hasattr", 2, 2, lower_look_up<false>},
      {"_tracemalloc", "start", 0, 1, lower_tracing},
      {"", "type", 1, 1, lower_type},
      {"", "bool", 1, 1, lower_bool},
      {"type tuple", "__new__", 3, 3, lower_tuple_new},
  };
  return rows;
}

}  // namespace ktjit::frontend
