// Methods of strings.
#include "cpython/objects/text.h"
#include "jit/frontend/builtins/call.h"

namespace ktjit::frontend {
namespace {

const ir::Helper kJoin =
    helper<cpython::join_strings>({.name = "join_strings", .traits = ir::kOwned});
const ir::Helper kSplit =
    helper<cpython::split_string>({.name = "split_string", .traits = ir::kOwned});

bool on_string(const BuiltinCall& call) {
  return call.type(0) == &PyUnicode_Type && !call.b.site().trouble;
}

bool lower_join(BuiltinCall& call) {
  Builder& b = call.b;
  if (call.args[0] == b.operand(1)) collect_argument(call);
  if (!b.alive()) return true;
  return on_string(call) && is_list_or_tuple(call.type(1)) &&
         call.give_made(b.call(kJoin, {call.args[0]->object, b.box(call.args[1])}),
                        &PyUnicode_Type);
}

bool lower_split(BuiltinCall& call) {
  Builder& b = call.b;
  size_t count = call.args.size();
  if (!on_string(call) || count > 2 || (count == 2 && call.type(1) != &PyUnicode_Type))
    return false;
  Instr* separator = count == 2 ? call.args[1]->object : b.immortal(Py_None);
  return call.give_made(b.call(kSplit, {call.args[0]->object, separator}), &PyList_Type);
}

template <auto Test>
bool lower_affix(BuiltinCall& call) {
  static const ir::Helper kHelper = helper<Test>({.name = "has_affix", .traits = ir::kValue});
  Builder& b = call.b;
  if (!on_string(call) || call.args.size() != 2 || call.type(1) == &PyList_Type) return false;
  Instr* found = b.integer(0);
  for (Value* affix : known_items(b, call.args[1]).value_or(std::vector{call.args[1]})) {
    if (affix->type != &PyUnicode_Type) return false;
    found = b.arithmetic(Op::Or, found, b.call(kHelper, {call.args[0]->object, affix->object}));
  }
  return call.give(b.boolean(found));
}

template <cpython::CharacterClass Class>
bool lower_class_test(BuiltinCall& call) {
  Builder& b = call.b;
  Instr* code = character_code(b, call.args[0]);
  if (!code || !code->range.within(0, UINT8_MAX)) return false;
  Instr* classes =
      b.load(Rep::Int, {b.address(cpython::character_classes()), 0, 0, code, ir::Width::U8});
  return call.give(b.boolean(
      b.compare(Cond::Ne, b.arithmetic(Op::And, classes, b.integer(Class)), b.integer(0))));
}

}  // namespace

std::span<const Builtin> text_builtins() {
  PyTypeObject* str = &PyUnicode_Type;
  PyTypeObject* truth = &PyBool_Type;
  PyTypeObject* integer = &PyLong_Type;
  static const Builtin rows[] = {
      {"str", "join", 2, 2, lower_join},
      {"str", "split", 1, 3, lower_split, "ssi", &PyList_Type},
      {"str", "rsplit", 1, 3, nullptr, "ssi", &PyList_Type},
      {"str", "splitlines", 1, 1, nullptr, "s", &PyList_Type},
      {"str", "partition", 2, 2, nullptr, "ss", &PyTuple_Type},
      {"str", "rpartition", 2, 2, nullptr, "ss", &PyTuple_Type},
      {"str", "strip", 1, 2, nullptr, "ss", str},
      {"str", "lstrip", 1, 2, nullptr, "ss", str},
      {"str", "rstrip", 1, 2, nullptr, "ss", str},
      {"str", "removeprefix", 2, 2, nullptr, "ss", str},
      {"str", "removesuffix", 2, 2, nullptr, "ss", str},
      {"str", "lower", 1, 1, nullptr, "s", str},
      {"str", "upper", 1, 1, nullptr, "s", str},
      {"str", "casefold", 1, 1, nullptr, "s", str},
      {"str", "title", 1, 1, nullptr, "s", str},
      {"str", "capitalize", 1, 1, nullptr, "s", str},
      {"str", "replace", 3, 4, nullptr, "sssi", str},
      {"str", "ljust", 2, 3, nullptr, "sis", str},
      {"str", "rjust", 2, 3, nullptr, "sis", str},
      {"str", "zfill", 2, 2, nullptr, "si", str},
      {"str", "startswith", 2, 3, lower_affix<cpython::starts_with>, "ssi", truth},
      {"str", "endswith", 2, 3, lower_affix<cpython::ends_with>, "ssi", truth},
      {"str", "find", 2, 4, nullptr, "ssii", integer},
      {"str", "rfind", 2, 4, nullptr, "ssii", integer},
      {"str", "index", 2, 4, nullptr, "ssii", integer},
      {"str", "count", 2, 4, nullptr, "ssii", integer},
      {"str", "isdigit", 1, 1, lower_class_test<cpython::kDigit>, "s", truth},
      {"str", "isalpha", 1, 1, lower_class_test<cpython::kAlpha>, "s", truth},
      {"str", "isalnum", 1, 1, lower_class_test<cpython::kAlnum>, "s", truth},
      {"str", "isspace", 1, 1, lower_class_test<cpython::kSpace>, "s", truth},
      {"str", "isupper", 1, 1, lower_class_test<cpython::kUpper>, "s", truth},
      {"str", "islower", 1, 1, lower_class_test<cpython::kLower>, "s", truth},
  };
  return rows;
}

}  // namespace ktjit::frontend
