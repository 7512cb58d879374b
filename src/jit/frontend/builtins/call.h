// What the rows of the table of builtins work with. To teach the compiler a builtin, add a row and,
// unless `quiet` will do, a function, to the file of its family.
#pragma once

#include "jit/frontend/calls/fusion.h"
#include "jit/frontend/foreign/numpy.h"

namespace ktjit::frontend {

// A call with positional arguments, and perhaps one that its row names. A method's first argument
// is its `self`.
struct BuiltinCall {
  Builder& b;
  std::vector<Value*> args;
  int first_operand;  // where the profile has the first argument
  // If the C function can be called directly, and the module that it then takes for its `self`.
  const PyMethodDef* definition = nullptr;
  PyObject* module = nullptr;
  Value* named = nullptr;

  int operand(size_t index) const { return first_operand + static_cast<int>(index); }
  PyTypeObject* type(size_t index) const {
    return operand(index) < 4 ? b.type_of(args[index], operand(index)) : args[index]->type;
  }
  // These give null for an argument of another kind. An int or a NumPy scalar will do for a float.
  Instr* integer(size_t index) const {
    return type(index) ? index_operand(b, args[index], -1) : nullptr;
  }
  Instr* real(size_t index) const {
    if (Value* number = type(index) ? plain_number(b, args[index]) : nullptr)
      return b.raw_float(number);
    return type(index) == &PyFloat_Type || integer(index) ? b.raw_float(args[index]) : nullptr;
  }
  // These are false for null.
  bool give(Value* result) const {
    if (result) b.finish({result});
    return result;
  }
  bool give(Instr* raw) const { return raw && give(b.number(raw)); }
  // For what a helper gives unless it declines.
  bool give_made(Instr* object, PyTypeObject* type) const {
    b.guard(Cond::Ne, object, b.null());
    return give(b.object(object, type));
  }
  // Calls it with arguments for which it runs no foreign code.
  Value* quietly(PyTypeObject* result, ir::Heap writes = 0) const;
  bool give_none() const { return give(b.constant(Py_None)); }
};

struct Builtin {
  std::string_view owner;  // a module, or the class of a method; empty for a class itself
  std::string_view name;
  size_t least;  // arguments
  size_t most;
  // If this is null or gives false, `quiet` is tried.
  bool (*lower)(BuiltinCall& call) = nullptr;
  // With arguments of these kinds it runs no foreign code, checks for no signal, and has no effect
  // if it fails: s str, b bytes, c a built-in container, i int, r int or float, and . for any.
  std::string_view quiet = {};
  PyTypeObject* result = nullptr;
  ir::Heap writes = 0;
  std::string_view keyword = {};
};

template <Consumer Kind>
bool lower_consumer(BuiltinCall& call) {
  return call.give(fuse(call.b, call.args[0], Kind));
}

// If the last argument is a generator that can be fused, replaces it by the list of its items.
void collect_argument(BuiltinCall& call);

// `min` or `max` of one argument.
bool lower_extreme_item(BuiltinCall& call, bool least);

// And of several, of any classes.
bool lower_extreme_argument(BuiltinCall& call, bool least);

std::span<const Builtin> class_builtins();
std::span<const Builtin> iteration_builtins();
std::span<const Builtin> text_builtins();
std::span<const Builtin> numeric_builtins();
std::span<const Builtin> container_builtins();

}  // namespace ktjit::frontend
