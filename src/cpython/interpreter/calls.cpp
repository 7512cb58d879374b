#include "cpython/memory/heap.h"
//
#include <algorithm>

#include "cpython/interpreter/calls.h"
#include "cpython/interpreter/frame.h"
#include "cpython/layout.h"
#include "cpython/memory/memory.h"
#include "cpython/objects/sequences.h"
#include "cpython/objects/tables.h"

namespace ktjit::cpython {
namespace {

FunctionCall function_call = call_interpreted;
CallEnding call_ending = [](PyThreadState*, PyObject* result) { return result; };

std::span<PyObject*> items_of(PyObject* tuple) {
  if (!tuple) return {};
  return {as<PyTupleObject>(tuple)->ob_item, static_cast<size_t>(PyTuple_GET_SIZE(tuple))};
}

void release_all(std::span<PyObject*> operands) {
  for (size_t i = 0; i < operands.size(); i++) {
    release_now(operands[release::kReleasesBackwards ? operands.size() - 1 - i : i]);
  }
}

// The operands of Call and CallKeywords: the callable, self or absent(), arguments, names.
struct Operands {
  Operands(const Instruction& instruction, PyObject** words)
      : names(instruction.opcode == Opcode::CallKeywords ? words[instruction.arg + 2] : nullptr),
        args(words + 1 + (words[1] == absent())),
        positional(words + 2 + instruction.arg - args - (names ? PyTuple_GET_SIZE(names) : 0)) {}

  PyObject* names;
  PyObject** args;
  size_t positional;
};

PyObject* invoke(const PyMethodDef* definition, PyObject* self, PyObject** args, size_t count) {
  auto* function = reinterpret_cast<void*>(definition->ml_meth);
  // One without keywords ignores the register that has them.
  if (definition->ml_flags & METH_FASTCALL) {
    return reinterpret_cast<PyCFunctionFastWithKeywords>(function)(self, args, Py_ssize_t(count),
                                                                   nullptr);
  }
  return definition->ml_meth(self, count ? args[0] : nullptr);
}

void open_bound_method(PyObject** words) {
  if (words[1] != absent() || !PyMethod_Check(words[0])) return;
  Ref method(words[0]);
  words[0] = Py_NewRef(PyMethod_GET_FUNCTION(method.get()));
  words[1] = Py_NewRef(PyMethod_GET_SELF(method.get()));
}

bool make_tuple_of_arguments(PyObject* callable, PyObject*& arguments) {
  if (PyTuple_CheckExact(arguments)) return true;
  if (!release::check_spread(callable, arguments)) return false;
  PyObject* tuple = PySequence_Tuple(arguments);
  if (tuple) Py_SETREF(arguments, tuple);
  return tuple;
}

// Leaves a borrowed reference in each named parameter.
bool match_arguments(PyObject* function, PyObject** args, size_t positional, PyObject* names,
                     Binding& binding, PyObject** parameters) {
  auto* code = as<PyCodeObject>(PyFunction_GET_CODE(function));
  if (positional > kMaxParameters ||
      !plan_binding(code, static_cast<int>(positional), items_of(names), binding)) {
    return false;
  }
  for (int i = 0; i < binding.named; i++) {
    int source = binding.sources[i];
    parameters[i] = source == Binding::kDefault ? default_of(function, i) : args[source];
    if (!parameters[i]) return false;
  }
  return true;
}

// Takes over the tuple and the dict, and lets go of them before the function runs.
PyObject* call_function_spread(Ref callee, Ref tuple, Ref dict) {
  PyObject* function = callee.get();
  size_t positional = PyTuple_GET_SIZE(tuple.get());
  Py_ssize_t keywords = dict ? PyDict_GET_SIZE(dict.get()) : 0;
  if (keywords && !PyArg_ValidateKeywordArguments(dict.get())) return nullptr;
  Ref names(keywords ? PyTuple_New(keywords) : nullptr);
  if (keywords && !names) return nullptr;
  PyObject* few[16];
  std::vector<PyObject*> many(positional + keywords > std::size(few) ? positional + keywords : 0);
  PyObject** args = many.empty() ? few : many.data();
  std::ranges::transform(items_of(tuple.get()), args, [](PyObject* arg) { return Py_NewRef(arg); });
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t at = 0, i = 0; keywords && PyDict_Next(dict.get(), &at, &key, &value); i++) {
    PyTuple_SET_ITEM(names.get(), i, Py_NewRef(key));
    args[positional + i] = Py_NewRef(value);
  }
  // Arguments that do not fit die with the tuple and the dict. So unless they plainly do, CPython
  // binds them first.
  PyThreadState* thread = PyThreadState_GetUnchecked();
  Binding binding;
  PyObject* parameters[kMaxParameters];
  auto* code = as<PyCodeObject>(PyFunction_GET_CODE(function));
  bool fits = (!keywords && !code->co_kwonlyargcount && positional == size_t(code->co_argcount)) ||
              match_arguments(function, args, positional, names.get(), binding, parameters);
  Frame* frame = nullptr;
  if (!fits) {
    frame = bind_frame(thread, function, args, positional, names.get());
    names = Ref();
    callee = Ref();
  }
  release_now(tuple.release());
  if (dict) release_now(dict.release());
  if (fits) return function_call(thread, function, args, positional, names.get());
  return frame ? call_ending(thread, _PyEval_EvalFrameDefault(thread, frame, 0)) : nullptr;
}

}  // namespace

bool plan_binding(PyCodeObject* code, int positional, std::span<PyObject* const> names,
                  Binding& binding) {
  int named = code->co_argcount + code->co_kwonlyargcount;
  if (named + 2 > kMaxParameters || positional + std::ssize(names) > kMaxParameters) return false;
  if (positional > code->co_argcount && !(code->co_flags & CO_VARARGS)) return false;
  binding.named = named;
  binding.extra_from = std::min(positional, code->co_argcount);
  binding.extra_keywords = 0;
  for (int i = 0; i < named; i++) {
    binding.sources[i] = static_cast<int8_t>(i < binding.extra_from ? i : Binding::kDefault);
  }
  auto parameters = items_of(code->co_localsplusnames).first(named);
  for (size_t k = 0; k < names.size(); k++) {
    auto match =
        std::find(parameters.begin() + code->co_posonlyargcount, parameters.end(), names[k]);
    if (match != parameters.end()) {
      int8_t& source = binding.sources[match - parameters.begin()];
      if (source != Binding::kDefault) return false;
      source = static_cast<int8_t>(positional + k);
      continue;
    }
    // Parameters' names are interned, so another interned name cannot equal one.
    if (!(code->co_flags & CO_VARKEYWORDS) || !PyUnicode_CheckExact(names[k]) ||
        !PyUnicode_CHECK_INTERNED(names[k])) {
      return false;
    }
    binding.extra_keywords |= uint64_t{1} << k;
  }
  return true;
}

PyObject* default_of(PyObject* object, int parameter) {
  auto* function = as<PyFunctionObject>(object);
  auto* code = as<PyCodeObject>(function->func_code);
  if (parameter < code->co_argcount) {
    std::span<PyObject*> defaults = items_of(function->func_defaults);
    size_t from_end = code->co_argcount - parameter;
    return from_end <= defaults.size() ? defaults[defaults.size() - from_end] : nullptr;
  }
  PyObject* defaults = function->func_kwdefaults;
  if (!defaults || !DK_IS_UNICODE(as<PyDictObject>(defaults)->ma_keys)) return nullptr;
  return PyDict_GetItem(defaults, PyTuple_GET_ITEM(code->co_localsplusnames, parameter));
}

bool bind_arguments(PyObject* function, PyObject** args, size_t positional, PyObject* names,
                    PyObject** parameters) {
  auto* code = as<PyCodeObject>(PyFunction_GET_CODE(function));
  if (!names && !code->co_kwonlyargcount && !(code->co_flags & (CO_VARARGS | CO_VARKEYWORDS))) {
    std::span<PyObject*> defaults = items_of(PyFunction_GET_DEFAULTS(function));
    size_t missing = code->co_argcount - positional;
    if (missing > defaults.size()) return false;
    copy_words(args, static_cast<intptr_t>(positional), parameters);
    for (PyObject* value : defaults.last(missing)) parameters[positional++] = Py_NewRef(value);
    return true;
  }
  Binding binding;
  if (!match_arguments(function, args, positional, names, binding, parameters)) return false;
  for (int i = 0; i < binding.named; i++) {
    if (binding.sources[i] == Binding::kDefault) Py_INCREF(parameters[i]);
  }
  PyObject** next = parameters + binding.named;
  if (code->co_flags & CO_VARARGS) {
    *next++ = new_tuple(args + binding.extra_from,
                        static_cast<intptr_t>(positional) - binding.extra_from);
  }
  if (!(code->co_flags & CO_VARKEYWORDS)) return true;
  *next = new_dict(nullptr, 0);
  for (uint64_t rest = binding.extra_keywords; rest; rest &= rest - 1) {
    int k = std::countr_zero(rest);
    Ref value(args[positional + k]);
    must_allocate([&] {
      return dict_insert(*next, PyTuple_GET_ITEM(names, k), kNoHash, value.get()) ? *next : nullptr;
    });
  }
  return true;
}

Frame* bind_frame(PyThreadState* thread, PyObject* function, PyObject** args, size_t positional,
                  PyObject* names) {
  bool optimized = as<PyCodeObject>(PyFunction_GET_CODE(function))->co_flags & CO_OPTIMIZED;
  PyObject* locals = optimized ? nullptr : Py_NewRef(PyFunction_GET_GLOBALS(function));
  return release::bind_frame(thread, Py_NewRef(function), locals, args, positional, names);
}

PyObject* call_interpreted(PyThreadState* thread, PyObject* function, PyObject** args,
                           size_t positional, PyObject* names) {
  Frame* frame = bind_frame(thread, function, args, positional, names);
  return frame ? _PyEval_EvalFrameDefault(thread, frame, 0) : nullptr;
}

PyObject* call_bound(PyThreadState* thread, PyObject* function, PyObject** parameters, int count) {
  Frame* frame =
      push_frame(thread, Py_NewRef(function), as<PyCodeObject>(PyFunction_GET_CODE(function)));
  for (int i = 0; i < count; i++) put_slot(frame, i, parameters[i]);
  return evaluate(thread);
}

void route_calls(FunctionCall call, CallEnding ending, vectorcallfunc entry) {
  function_call = call;
  call_ending = ending;
  found.own_vectorcall = entry;
}

bool is_ordinary_function(PyObject* object) {
  if (!PyFunction_Check(object) || *static_cast<void**>(found.eval_hook)) return false;
  vectorcallfunc entry = as<PyFunctionObject>(object)->vectorcall;
  return entry == found.stock_vectorcall || entry == found.own_vectorcall;
}

bool takes_directly(const PyMethodDef* definition, size_t count) {
  int flags = definition->ml_flags & ~(METH_COEXIST | METH_KEYWORDS);
  return flags == METH_FASTCALL || (flags == METH_O && count == 1) ||
         (flags == METH_NOARGS && !count);
}

PyObject* call_definition(const PyMethodDef* definition, PyObject** words, intptr_t count) {
  return or_decline(invoke(definition, words[0], words + 1, count - 1));
}

PyObject* call_borrowing(const Instruction& instruction, PyObject** words) {
  Operands operands(instruction, words);
  PyObject* callable = words[0];
  size_t flagged = operands.positional | PY_VECTORCALL_ARGUMENTS_OFFSET;
  // The interpreter's specialized calls skip the check of the result too.
  if (Py_IS_TYPE(callable, &PyMethodDescr_Type) || PyCFunction_CheckExact(callable)) {
    const auto* builtin = as<PyCFunctionObject>(callable);
    if (PyCFunction_CheckExact(callable) && !operands.names &&
        builtin->m_ml->ml_flags == METH_FASTCALL) {
      return invoke(builtin->m_ml, builtin->m_self, operands.args, operands.positional);
    }
    if (vectorcallfunc entry = _PyVectorcall_FunctionInline(callable)) {
      return entry(callable, operands.args, flagged, operands.names);
    }
  }
  return PyObject_Vectorcall(callable, operands.args, flagged, operands.names);
}

PyObject* call_taking(const Instruction& instruction, PyObject** words) {
  open_bound_method(words);
  if (!is_ordinary_function(words[0])) {
    PyObject* result = call_borrowing(instruction, words);
    release_all({words, static_cast<size_t>(instruction.pops)});
    return result;
  }
  Operands operands(instruction, words);
  Ref function(words[0]);
  Ref names(operands.names);
  return function_call(PyThreadState_GetUnchecked(), function.get(), operands.args,
                       operands.positional, operands.names);
}

PyObject* call_spread_taking(const Instruction& instruction, PyObject** words) {
  PyObject* dict = instruction.pops > 3 && words[3] != absent() ? words[3] : nullptr;
  PyObject* result = nullptr;
  if (make_tuple_of_arguments(words[0], words[2])) {
    if (is_ordinary_function(words[0])) {
      return call_function_spread(Ref(words[0]), Ref(words[2]), Ref(dict));
    }
    result = PyObject_Call(words[0], words[2], dict);
  }
  release_all({words, static_cast<size_t>(instruction.pops)});
  return result;
}

}  // namespace ktjit::cpython
