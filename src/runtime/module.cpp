// The extension module, `ktjit._engine`. The package reads the settings and gives the API its form.
#include <unistd.h>

#include "cpython/memory/farewell.h"
#include "cpython/memory/memory.h"
#include "runtime/engine.h"
#include "runtime/insight/inspection.h"
#include "runtime/insight/journal.h"
#include "runtime/insight/listing.h"
#include "runtime/insight/timesheet.h"

namespace ktjit::runtime {
namespace {

using cpython::as;

// Why the engine is not running, once starting it has been tried.
const char* obstacle = nullptr;

// Subinterpreters are left to the interpreter, and see an engine that is off.
bool is_running() { return engine && !obstacle && PyInterpreterState_Get() == engine->interpreter; }

std::vector<std::string> strings_in(PyObject* list) {
  std::vector<std::string> strings;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list); i++) {
    strings.emplace_back(cpython::text_of(PyList_GET_ITEM(list, i)));
  }
  return strings;
}

PyObject* start(PyObject* /*module*/, PyObject* args, PyObject* keywords) {
  static const char* names[] = {"eager",      "excluded", "verify", "dump",     "log",
                                "spill",      "without",  "limit",  "seed",     "exits",
                                "invalidate", "perf",     "report", "withdraw", nullptr};
  int eager = 0, verify = 0, dump = 0, log = 0, spill = 0, exits = 0, invalidate = 0, perf = 0;
  int report = 0, withdraw = 0;
  PyObject* excluded = nullptr;
  PyObject* without = nullptr;
  long limit = -1;
  unsigned seed = 0;
  if (!PyArg_ParseTupleAndKeywords(args, keywords, "pO!|ppppO!lIppppp", names, &eager, &PyList_Type,
                                   &excluded, &verify, &dump, &log, &spill, &PyList_Type, &without,
                                   &limit, &seed, &exits, &invalidate, &perf, &report, &withdraw)) {
    return nullptr;
  }
  if (PyInterpreterState_Get() != PyInterpreterState_Main()) Py_RETURN_NONE;
  if (!engine) {
    if (report) timesheet::watch_code();
    // Never destroyed: daemon threads may be in compiled code when the process exits.
    engine = new Engine;
    jit::Switches switches{verify != 0, dump != 0, spill != 0, exits || invalidate,
                           without ? strings_in(without) : std::vector<std::string>()};
    obstacle = engine->start({eager != 0, strings_in(excluded), std::move(switches), log != 0,
                              limit, seed, invalidate != 0, withdraw != 0, perf != 0});
    Py_AtExit([] {
      obstacle = "Python has been finalized once in this process";
      engine->interpreter = nullptr;
    });
  }
  return Py_BuildValue("z", obstacle);
}

// The first makes the second's argument. `atexit` lets go of it once all functions have run, or
// when Python code asks it to.
PyObject* exit_token(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyCapsule_New(&obstacle, nullptr, [](PyObject* token) {
    if (!PyCapsule_GetContext(token) || !is_running() || !engine->is_enabled() ||
        PyEval_GetGlobals())
      return;
    if (cpython::abandon_heap() && engine->settings.log)
      dprintf(STDERR_FILENO, "ktjit: left the heap to the system\n");
  });
}

PyObject* arm_exit_token(PyObject* /*module*/, PyObject* token) {
  return PyCapsule_SetContext(token, token) ? nullptr : Py_NewRef(Py_None);
}

PyObject* enable(PyObject* /*module*/, PyObject* /*unused*/) {
  if (is_running()) engine->enable();
  Py_RETURN_NONE;
}

PyObject* disable(PyObject* /*module*/, PyObject* /*unused*/) {
  if (is_running()) engine->disable();
  Py_RETURN_NONE;
}

PyObject* is_enabled(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyBool_FromLong(is_running() && engine->is_enabled());
}

PyObject* stats(PyObject* /*module*/, PyObject* /*unused*/) {
  return describe_statistics(is_running());
}

PyObject* versions(PyObject* /*module*/, PyObject* code) {
  return is_running() && PyCode_Check(code) ? describe_versions(as<PyCodeObject>(code))
                                            : PyList_New(0);
}

PyObject* edges(PyObject* /*module*/, PyObject* object) {
  return is_running() ? describe_edges(object) : PyList_New(0);
}

PyObject* never(PyObject* /*module*/, PyObject* code) {
  if (is_running() && PyCode_Check(code)) engine->refuse(as<PyCodeObject>(code));
  Py_RETURN_NONE;
}

template <PyObject* (*describe)(PyCodeObject*)>
PyObject* about_code(PyObject* /*module*/, PyObject* code) {
  return is_running() && PyCode_Check(code) ? describe(as<PyCodeObject>(code)) : Py_NewRef(Py_None);
}

PyObject* knows_heap(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyBool_FromLong(cpython::knows_heap());
}

PyObject* discards(PyObject* /*module*/, PyObject* /*unused*/) {
  return is_running() ? journal::describe_discards() : PyList_New(0);
}

PyObject* leave_trail(PyObject* /*module*/, PyObject* path) {
  const char* bytes = PyBytes_AsString(path);
  if (!bytes) return nullptr;
  if (is_running()) journal::leave_trail(bytes);
  Py_RETURN_NONE;
}

PyObject* inherit_perf_map(PyObject* /*module*/, PyObject* path) {
  const char* bytes = PyBytes_AsString(path);
  if (!bytes) return nullptr;
  PyUnstable_PerfMapState_Fini();
  PyUnstable_CopyPerfMapFile(bytes);
  Py_RETURN_NONE;
}

PyObject* open_timesheet(PyObject* /*module*/, PyObject* /*unused*/) {
  return is_running() ? PyBool_FromLong(timesheet::open()) : Py_NewRef(Py_None);
}

PyObject* read_timesheet(PyObject* /*module*/, PyObject* /*unused*/) {
  return is_running() ? timesheet::read() : Py_NewRef(Py_None);
}

PyObject* close_timesheet(PyObject* /*module*/, PyObject* /*unused*/) {
  if (is_running()) timesheet::close();
  Py_RETURN_NONE;
}

PyMethodDef methods[] = {
    {"start", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(start)),
     METH_VARARGS | METH_KEYWORDS, nullptr},
    {"exit_token", exit_token, METH_NOARGS, nullptr},
    {"arm_exit_token", arm_exit_token, METH_O, nullptr},
    {"enable", enable, METH_NOARGS, nullptr},
    {"disable", disable, METH_NOARGS, nullptr},
    {"is_enabled", is_enabled, METH_NOARGS, nullptr},
    {"knows_heap", knows_heap, METH_NOARGS, nullptr},
    {"stats", stats, METH_NOARGS, nullptr},
    {"versions", versions, METH_O, nullptr},
    {"edges", edges, METH_O, nullptr},
    {"never", never, METH_O, nullptr},
    {"code", about_code<describe_code>, METH_O, nullptr},
    {"neighbours", about_code<describe_neighbours>, METH_O, nullptr},
    {"listings", about_code<describe_listings>, METH_O, nullptr},
    {"discards", discards, METH_NOARGS, nullptr},
    {"leave_trail", leave_trail, METH_O, nullptr},
    {"inherit_perf_map", inherit_perf_map, METH_O, nullptr},
    {"open_timesheet", open_timesheet, METH_NOARGS, nullptr},
    {"read_timesheet", read_timesheet, METH_NOARGS, nullptr},
    {"close_timesheet", close_timesheet, METH_NOARGS, nullptr},
    {},
};

PyModuleDef_Slot slots[] = {{Py_mod_multiple_interpreters, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED},
                            {}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "ktjit._engine", nullptr, 0, methods, slots};

}  // namespace
}  // namespace ktjit::runtime

PyMODINIT_FUNC PyInit__engine() {  // NOLINT(bugprone-reserved-identifier)
  return PyModuleDef_Init(&ktjit::runtime::definition);
}
