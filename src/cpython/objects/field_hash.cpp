// Enums and frozen dataclasses hash in Python, by `return hash(self.a)` or by
// `return hash((self.a, self.b))`. Such a method can be read once, and followed without running it.
#include "cpython/objects/keys.h"
//
#include "cpython/code/bytecode.h"
#include "cpython/interpreter/monitoring.h"
#include "cpython/layout.h"
#include "cpython/objects/attributes.h"

namespace ktjit::cpython {
namespace {

struct Recipe {
  static constexpr int kMaxFields = 6;

  unsigned class_version = 0;
  uint32_t function_version = 0;
  PyFunctionObject* function = nullptr;  // the class has it for as long as it has that version
  std::array<PyObject*, kMaxFields> names{};
  int count = 0;
  bool in_tuple = false;
};

std::array<Recipe, 64> recipes;

bool read_method(PyCodeObject* code, Recipe& recipe) {
  constexpr int kLongest = 128;
  std::optional<Bytecode> bytecode = code_units(code) < kLongest ? decode(code) : std::nullopt;
  if (!bytecode || bytecode->parameters != 1 || code->co_argcount != 1) return false;
  const Instruction* at = bytecode->instructions.data();
  auto takes = [&](Opcode opcode) { return at->opcode == opcode && at++; };
  if (!takes(Opcode::Resume) || at->object != KTJIT_NAME("hash") || !takes(Opcode::LoadGlobal))
    return false;
  while (recipe.count < Recipe::kMaxFields && at->arg == 0 && at->second < 0 &&
         takes(Opcode::LoadFast)) {
    recipe.names[recipe.count++] = at->object;
    if (!takes(Opcode::LoadAttr)) return false;
  }
  recipe.in_tuple = at->arg == recipe.count && takes(Opcode::BuildTuple);
  return (recipe.in_tuple || recipe.count == 1) && at->arg == 1 && takes(Opcode::Call) &&
         takes(Opcode::Return);
}

[[gnu::noinline]] void read_class(PyTypeObject* type, Recipe& recipe) {
  PyObject* method = lookup_in_class(type, KTJIT_NAME("__hash__"));
  recipe = {type->tp_version_tag};
  if (!type->tp_version_tag || !method || !PyFunction_Check(method)) return;
  auto* function = as<PyFunctionObject>(method);
  auto* code = as<PyCodeObject>(function->func_code);
  bool is_simple = false;
  if (function->func_version != code->co_version || !code->co_version ||
      !finds_memory([&] { is_simple = read_method(code, recipe); }) || !is_simple)
    return;
  recipe.function = function;
  recipe.function_version = function->func_version;
}

bool calls_builtin_hash(const PyFunctionObject* function) {
  PyObject* name = KTJIT_NAME("hash");
  return PyDict_CheckExact(function->func_globals) && PyDict_CheckExact(function->func_builtins) &&
         dict_find(function->func_globals, name) == kMissing &&
         find_name(function->func_builtins, name) == found.builtin_hash;
}

}  // namespace

Py_hash_t hash_by_fields(PyObject* key, int nesting) {
  PyTypeObject* type = Py_TYPE(key);
  Recipe& known = recipes[type->tp_version_tag % recipes.size()];
  if (known.class_version != type->tp_version_tag) read_class(type, known);
  // Hashing a field may read another class into this place.
  const Recipe recipe = known;
  PyFunctionObject* function = recipe.function;
  if (!function || nesting == kMaxNesting || function->func_version != recipe.function_version ||
      !calls_builtin_hash(function) ||
      monitoring::others_listen_to(as<PyCodeObject>(function->func_code))) {
    return kNoHash;
  }
  auto hash_of_field = [&](Py_ssize_t i) {
    PyObject* field = peek_attribute(key, recipe.names[i]);
    return field ? plain_hash(field, nesting + 1) : kNoHash;
  };
  hashed_by_fields = true;
  return recipe.in_tuple ? tuple_hash(recipe.count, hash_of_field) : hash_of_field(0);
}

}  // namespace ktjit::cpython
