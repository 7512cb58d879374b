#include "cpython/since314/decoding.h"

namespace ktjit::cpython::release {
namespace {

// The two low bits of IMPORT_NAME's argument.
constexpr int kLazy = 1;
constexpr int kEager = 2;

PyObject* import_module(const Instruction& instruction, PyObject** words) {
  PyThreadState* thread = PyThreadState_Get();
  Frame* frame = thread->current_frame;
  if (instruction.arg & kEager) return generic::import_name(instruction, words);
  return _PyEval_LazyImportName(thread, frame->f_builtins, frame->f_globals, frame->f_locals,
                                instruction.object, words[1], words[0], instruction.arg & kLazy);
}

// This one resolves a lazy import.
PyObject* load_global(const Instruction& instruction, PyObject** words) {
  Frame* frame = PyThreadState_GetUnchecked()->current_frame;
  Slot value = PyStackRef_NULL;
  _PyEval_LoadGlobalStackRef(frame->f_globals, frame->f_builtins, instruction.object, &value);
  return generic::give_global(instruction, words, take(value));
}

// How the others resolve one changes between micro releases, so they leave it to the interpreter.
PyObject* load_name(const Instruction& instruction, PyObject** words) {
  Ref value(generic::load_name(instruction, words));
  return value && PyLazyImport_CheckExact(value.get()) ? absent() : value.release();
}

PyObject* import_from(const Instruction& instruction, PyObject** words) {
  return PyLazyImport_CheckExact(words[0]) ? absent() : generic::import_from(instruction, words);
}

}  // namespace

bool merge_keywords(PyObject* callable, PyObject* keywords, PyObject* update) {
  PyObject* duplicate = nullptr;
  if (_PyDict_MergeUniq(keywords, update, &duplicate) == 0) return true;
  _PyEval_FormatKwargsError(PyThreadState_Get(), callable, update, Ref(duplicate).get());
  return false;
}

void blame_mapping(PyObject* update) {
  Ref error(PyErr_GetRaisedException());
  if (PyObject_HasAttrWithError(update, KTJIT_NAME("keys"))) {
    return _PyErr_ChainExceptions1(error.release());
  }
  PyErr_Format(PyExc_TypeError, "'%T' object is not a mapping", update);
}

bool decode(Decoding& d) {
  switch (d.opcode) {
    case RESUME:
      if ((d.arg & RESUME_OPARG_LOCATION_MASK) != RESUME_AT_GEN_EXPR_START) return false;
      d.is(Opcode::Nop, 0, 0);
      break;
    case GET_ITER:
      if (!d.arg) return false;
      d.delegating();
      break;
    case CALL_INTRINSIC_2: d.generic(generic::intrinsic2, 2, 1).releasing_forward(); break;
    case IMPORT_NAME: d.generic(import_module, 2, 1).named(d.arg >> 2); break;
    case IMPORT_FROM: d.generic(import_from, 0, 1).reading(1).named(d.arg).declining(); break;
    case LOAD_NAME: d.is(Opcode::LoadName, 0, 1, load_name).named(d.arg).declining(); break;
    case LOAD_GLOBAL:
      d.is(Opcode::LoadGlobal, 0, 1 + (d.arg & 1), load_global).named(d.arg >> 1);
      break;
    // Only annotations and type parameters within a class have it, and they run once.
    case LOAD_FROM_DICT_OR_GLOBALS: d.is(Opcode::Unsupported, 0, 0); break;
    default: return decode_since_314(d);
  }
  return true;
}

}  // namespace ktjit::cpython::release
