// Generic forms of the instructions that use the frame's namespaces.
#include "cpython/internal.h"
//
#include "cpython/generic.h"
#include "cpython/interpreter/frame.h"

namespace ktjit::cpython::generic {
namespace {

Frame* running() { return PyThreadState_GetUnchecked()->current_frame; }

PyObject* not_defined(PyObject* name) {
  _PyEval_FormatExcCheckArg(PyThreadState_Get(), PyExc_NameError, "name '%.200s' is not defined",
                            name);
  return nullptr;
}

PyObject* unbound(int local) {
  _PyEval_FormatExcUnbound(PyThreadState_Get(), code_of(running()), local);
  return nullptr;
}

// Whether the search ends at `space`, with a value or with an error.
bool found_in(PyObject* space, PyObject* name, PyObject*& value) {
  return PyMapping_GetOptionalItem(space, name, &value) != 0;
}

PyObject* global_or_builtin(PyObject* name) {
  Frame* frame = running();
  PyObject* value = nullptr;
  if (found_in(frame->f_globals, name, value) || found_in(frame->f_builtins, name, value)) {
    return value;
  }
  return not_defined(name);
}

PyObject* locals_or_error(const char* message, PyObject* name = nullptr) {
  PyObject* locals = running()->f_locals;
  return locals ? locals : PyErr_Format(PyExc_SystemError, message, name);
}

PyObject* required_builtin(PyObject* name, PyObject* error) {
  PyObject* value = nullptr;
  if (found_in(running()->f_builtins, name, value)) return value;
  return PyErr_Format(error, "%U not found", name);
}

}  // namespace

PyObject* load_global(const Instruction& instruction, PyObject** words) {
  return give_global(instruction, words, global_or_builtin(instruction.object));
}

PyObject* give_global(const Instruction& instruction, PyObject** words, PyObject* value) {
  if (instruction.pushes == 1) return value;
  words[0] = value;
  words[1] = absent();
  return value ? Py_None : nullptr;
}

PyObject* store_global(const Instruction& instruction, PyObject** words) {
  return done(PyDict_SetItem(running()->f_globals, instruction.object, words[0]));
}

PyObject* delete_global(const Instruction& instruction, PyObject** /*words*/) {
  int status = PyDict_Pop(running()->f_globals, instruction.object, nullptr);
  return status ? done(status) : not_defined(instruction.object);
}

PyObject* load_name(const Instruction& instruction, PyObject** /*words*/) {
  PyObject* name = instruction.object;
  PyObject* locals = locals_or_error("no locals found");
  PyObject* value = nullptr;
  if (!locals || found_in(locals, name, value) ||
      PyDict_GetItemRef(running()->f_globals, name, &value) ||
      found_in(running()->f_builtins, name, value)) {
    return value;
  }
  return not_defined(name);
}

PyObject* store_name(const Instruction& instruction, PyObject** words) {
  PyObject* locals = locals_or_error("no locals found when storing %R", instruction.object);
  return locals ? done(PyObject_SetItem(locals, instruction.object, words[0])) : nullptr;
}

PyObject* delete_name(const Instruction& instruction, PyObject** /*words*/) {
  PyObject* locals = locals_or_error("no locals when deleting %R", instruction.object);
  if (!locals) return nullptr;
  return PyObject_DelItem(locals, instruction.object) ? not_defined(instruction.object) : Py_None;
}

PyObject* load_locals(const Instruction& /*instruction*/, PyObject** /*words*/) {
  return Py_XNewRef(locals_or_error("no locals found"));
}

PyObject* load_build_class(const Instruction& /*instruction*/, PyObject** /*words*/) {
  return required_builtin(KTJIT_NAME("__build_class__"), PyExc_NameError);
}

PyObject* delete_cell(const Instruction& instruction, PyObject** /*words*/) {
  PyObject* cell = peek_slot(running(), instruction.arg);
  return PyCell_GET(cell) ? done(PyCell_Set(cell, nullptr)) : unbound(instruction.arg);
}

PyObject* load_from_dict_or_cell(const Instruction& instruction, PyObject** words) {
  PyObject* name = PyTuple_GET_ITEM(code_of(running())->co_localsplusnames, instruction.arg);
  PyObject* value = nullptr;
  if (found_in(words[0], name, value)) return value;
  value = PyCell_Get(peek_slot(running(), instruction.arg));
  return value ? value : unbound(instruction.arg);
}

PyObject* load_from_dict_or_globals(const Instruction& instruction, PyObject** words) {
  PyObject* value = nullptr;
  return found_in(words[0], instruction.object, value) ? value
                                                       : global_or_builtin(instruction.object);
}

PyObject* import_name(const Instruction& instruction, PyObject** words) {
  Ref import(required_builtin(KTJIT_NAME("__import__"), PyExc_ImportError));
  if (!import) return nullptr;
  Frame* frame = running();
  PyObject* args[] = {instruction.object, frame->f_globals,
                      frame->f_locals ? frame->f_locals : Py_None, words[1], words[0]};
  return PyObject_Vectorcall(import.get(), args, std::size(args), nullptr);
}

// Where the attribute is missing, this gives absent() and the interpreter takes the instruction
// over: the search among submodules and the message that follows it are its own.
PyObject* import_from(const Instruction& instruction, PyObject** words) {
  PyObject* value = nullptr;
  return PyObject_GetOptionalAttr(words[0], instruction.object, &value) ? value : absent();
}

PyObject* make_function(const Instruction& /*instruction*/, PyObject** words) {
  return new_function(words[0], running()->f_globals);
}

PyObject* set_function_attribute(const Instruction& instruction, PyObject** words) {
  return release::set_function_attribute(as<PyFunctionObject>(words[1]), instruction.arg, words[0])
             ? Py_NewRef(words[1])
             : nullptr;
}

}  // namespace ktjit::cpython::generic
