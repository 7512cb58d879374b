#include "cpython/internal.h"
//
#include <dlfcn.h>

#include "cpython/code/decoding.h"
#include "cpython/generic.h"
#include "cpython/interpreter/calls.h"

namespace ktjit::cpython::release {
namespace {

PyObject* (*get_optimizer)() = nullptr;
int (*set_optimizer)(PyObject*) = nullptr;

PyObject* build_map_with_keys(const Instruction& instruction, PyObject** words) {
  return _PyDict_FromItems(&PyTuple_GET_ITEM(words[instruction.arg], 0), 1, words, 1,
                           instruction.arg);
}

// Gives the bound `__exit__` and what `__enter__` returned.
PyObject* enter_with(const Instruction& instruction, PyObject** words) {
  PyObject* manager = std::exchange(words[0], nullptr);
  words[1] = nullptr;
  bool async = instruction.arg;
  auto find = [&](PyObject* name, bool blame) {
    Ref method(_PyObject_LookupSpecial(manager, name));
    if (!method && !PyErr_Occurred()) {
      PyErr_Format(PyExc_TypeError,
                   blame ? "'%.200s' object does not support the %scontext manager protocol "
                           "(missed %U method)"
                         : "'%.200s' object does not support the %scontext manager protocol",
                   Py_TYPE(manager)->tp_name, async ? "asynchronous " : "", name);
    }
    return method;
  };
  Ref enter = find(async ? KTJIT_NAME("__aenter__") : KTJIT_NAME("__enter__"), false);
  if (!enter) return nullptr;
  Ref exit = find(async ? KTJIT_NAME("__aexit__") : KTJIT_NAME("__exit__"), true);
  if (!exit || !(words[1] = PyObject_CallNoArgs(enter.get()))) return nullptr;
  words[0] = exit.release();
  return Py_None;
}

}  // namespace

bool decode(Decoding& d) {
  switch (d.opcode) {
    case BINARY_SUBSCR: d.is(Opcode::Subscript, 2, 1, generic::subscript); break;
    case RETURN_CONST: d.is(Opcode::Return, 0, 0).with_constant(); break;
    case LOAD_ASSERTION_ERROR: d.is(Opcode::LoadConst, 0, 1).with(PyExc_AssertionError); break;
    case BUILD_CONST_KEY_MAP:
      d.is(Opcode::BuildMap, d.arg + 1, 1, build_map_with_keys).with_second(1);
      break;
    case BEFORE_WITH: d.is(Opcode::EnterWith, 1, 2, enter_with).with_arg(0); break;
    case BEFORE_ASYNC_WITH: d.generic(enter_with, 1, 2).with_arg(1); break;
    case GET_YIELD_FROM_ITER: d.delegating(); break;
    case CALL_FUNCTION_EX: d.is(Opcode::CallSpread, 3 + (d.arg & 1), 1); break;
    default: return false;
  }
  return true;
}

// Only a build that has one has the functions.
bool find_own_jit() {
  get_optimizer =
      reinterpret_cast<decltype(get_optimizer)>(dlsym(RTLD_DEFAULT, "_Py_GetOptimizer"));
  set_optimizer =
      reinterpret_cast<decltype(set_optimizer)>(dlsym(RTLD_DEFAULT, "_Py_SetTier2Optimizer"));
  return !get_optimizer == !set_optimizer;
}

void stop_own_jit() {
  if (get_optimizer && Ref(get_optimizer())) set_optimizer(nullptr);
}

}  // namespace ktjit::cpython::release
