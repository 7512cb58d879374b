// Builtins that make iterators, and those that consume them.
#include "cpython/objects/sequences.h"
#include "cpython/objects/tables.h"
#include "jit/frontend/builtins/call.h"

namespace ktjit::frontend {
namespace {

using Kind = Shape::Kind;

const ir::Helper kSum = helper<cpython::sum_of>({.name = "sum_of", .traits = ir::kOwned});

const ir::Helper kExtreme = helper<cpython::extreme_of>({.name = "extreme_of"});
const ir::Helper kExtremeAmong = helper<cpython::extreme_among>(
    {.name = "extreme_among", .traits = ir::kOwned, .array_from = 1});
const ir::Helper kExtremeOfSet = helper<cpython::extreme_of_set>({.name = "extreme_of_set"});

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
  if (call.named && call.args.size() == 2) return false;
  if (call.named) call.args.push_back(call.named);
  Instr* start = call.args.size() == 2 ? call.integer(1) : b.integer(0);
  Value* inner = start ? iterator_over(b, call.args[0], call.operand(0)) : nullptr;
  if (!inner) return false;
  Value* fields[] = {inner, b.number(start), b.constant(Py_None)};
  return call.give(b.virtual_object({Kind::Enumerate}, fields));
}

bool lower_zip(BuiltinCall& call) {
  if (call.named && (!call.named->constant || call.named->type != &PyBool_Type)) return false;
  std::vector<Value*> fields;
  for (size_t i = 0; i < call.args.size(); i++) {
    fields.push_back(iterator_over(call.b, call.args[i], call.operand(i)));
    if (!fields.back()) return false;
  }
  fields.resize(2 * fields.size(), call.b.constant(Py_None));
  return call.give(call.b.virtual_object(
      {Kind::Zip, nullptr, {call.named && call.named->constant == Py_True}}, fields));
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

bool lower_iter(BuiltinCall& call) {
  return call.give(iterator_over(call.b, call.args[0], call.operand(0)));
}

bool lower_next(BuiltinCall& call) {
  Builder& b = call.b;
  if (b.expected_type(call.args[0], 1) != &PyGen_Type) return false;
  resume_generator(b, [](Builder& same) { same.generic(); });
  return true;
}

bool lower_sum(BuiltinCall& call) {
  Builder& b = call.b;
  return lower_consumer<Consumer::Sum>(call) ||
         (!b.site().trouble && is_list_or_tuple(call.type(0)) &&
          call.give_made(b.call(kSum, {b.box(call.args[0])}), nullptr));
}

template <PyTypeObject* Type>
bool lower_copy(BuiltinCall& call) {
  Builder& b = call.b;
  if (Type == &PyList_Type && lower_consumer<Consumer::List>(call)) return true;
  collect_argument(call);
  if (!b.alive()) return true;
  return is_list_or_tuple(call.type(0)) && call.give(copy_of(b, call.args[0], Type));
}

bool lower_set(BuiltinCall& call) {
  Builder& b = call.b;
  if (!call.args.empty()) return lower_consumer<Consumer::Set>(call);
  return call.give(b.quietly(&PySet_Type));
}

// For a builtin that starts by making a list of its last argument. It is then called with that.
bool lower_listing(BuiltinCall& call) {
  collect_argument(call);
  return !call.b.alive();
}

}  // namespace

bool lower_extreme_item(BuiltinCall& call, bool least) {
  Builder& b = call.b;
  if (call.give(fuse(b, call.args[0], least ? Consumer::Min : Consumer::Max))) return true;
  bool set = is_set(call.type(0));
  return !b.site().trouble && (set || is_list_or_tuple(call.type(0))) &&
         call.give_made(b.call(set ? kExtremeOfSet : kExtreme,
                               {b.box(call.args[0]), b.integer(least ? -1 : 1)}),
                        nullptr);
}

bool lower_extreme_argument(BuiltinCall& call, bool least) {
  Builder& b = call.b;
  PyTypeObject* type = call.type(0);
  if (b.site().trouble ||
      (type && !is_real(type) && type != &PyTuple_Type && type != &PyUnicode_Type))
    return false;
  std::vector<Instr*> words{b.integer(least ? -1 : 1)};
  for (Value* argument : call.args) words.push_back(b.box(argument));
  return call.give_made(b.call(kExtremeAmong, words), nullptr);
}

std::span<const Builtin> iteration_builtins() {
  static const Builtin rows[] = {
      {"", "range", 1, 3, lower_range},
      {"", "enumerate", 1, 2, lower_enumerate, {}, nullptr, 0, "start"},
      {"", "zip", 2, 3, lower_zip, {}, nullptr, 0, "strict"},
      {"", "reversed", 1, 1, lower_reversed},
      {"builtins", "iter", 1, 1, lower_iter},
      {"builtins", "next", 1, 1, lower_next},
      {"builtins", "sum", 1, 1, lower_sum},
      {"builtins", "any", 1, 1, lower_consumer<Consumer::Any>},
      {"builtins", "all", 1, 1, lower_consumer<Consumer::All>},
      {"", "list", 1, 1, lower_copy<&PyList_Type>, "c", &PyList_Type},
      {"", "set", 0, 1, lower_set},
      {"", "tuple", 1, 1, lower_copy<&PyTuple_Type>, "c", &PyTuple_Type},
      {"builtins", "sorted", 1, 1, lower_listing},
  };
  return rows;
}

}  // namespace ktjit::frontend
