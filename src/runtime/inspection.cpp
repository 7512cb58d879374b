// Making a container can start no collection here, since that waits for the interpreter. So the
// tree holds still while it is read.
#include "runtime/inspection.h"

#include "cpython/tables.h"
#include "runtime/engine.h"

namespace ktjit::runtime {
namespace {

using cpython::as;
using cpython::Ref;

// Becomes null if anything fails.
class List {
 public:
  void add(PyObject* item) {
    Ref owned(item);
    if (!item || (list_ && PyList_Append(list_.get(), item) < 0)) list_ = {};
  }
  void add(std::string_view text) {
    add(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
  }
  PyObject* release() { return list_.release(); }

 private:
  Ref list_{PyList_New(0)};
};

const char* name_of(const jit::Parameter& parameter) {
  if (parameter.rep != ir::Rep::Object) return parameter.rep == ir::Rep::Int ? "int" : "float";
  ktree::ClassNode* node = engine->tree().class_node(parameter.type);
  return node ? node->type->tp_name : "object";
}

PyObject* describe(const Version& version) {
  const frontend::Assumptions& assumptions = version.compiled.assumptions;
  const cpython::Bytecode& bytecode = version.code.bytecode;
  bool in_frame = version.kind == Version::Kind::InFrame;
  List parameters;
  for (int i = 0; !in_frame && i < bytecode.parameters; i++) {
    parameters.add(name_of(version.signature.empty() ? jit::Parameter{} : version.signature[i]));
  }
  List facts;
  for (const ktree::Edge* edge : version.edges()) facts.add(edge->label());
  List callees;
  for (const auto& unit : std::span(assumptions.units).subspan(1)) {
    callees.add(Py_NewRef(unit->code->co_qualname));
  }
  bool resumes = in_frame &&
                 bytecode.instructions[version.index - 1].opcode == cpython::Opcode::Resume &&
                 bytecode.is_generator;
  const char* entry = resumes                               ? "resume"
                      : in_frame                            ? "loop"
                      : version.kind == Version::Kind::Call ? "call"
                                                            : "direct call";
  int line = in_frame ? PyCode_Addr2Line(version.code.code,
                                         2 * bytecode.instructions[version.index].offset)
                      : version.code.code->co_firstlineno;
  return Py_BuildValue("{ss si sN ss sN sN sO sn sI}", "entry", entry, "line", line, "parameters",
                       parameters.release(), "result", name_of({assumptions.result}), "assumptions",
                       facts.release(), "callees", callees.release(), "escapes",
                       assumptions.escapes ? Py_True : Py_False, "code_bytes",
                       static_cast<Py_ssize_t>(version.compiled.code.size), "exits", version.exits);
}

void add_edge(List& edges, const ktree::Edge& edge, PyObject* target = nullptr) {
  constexpr const char* kStates[] = {"unknown", "assigned once", "diverges"};
  List dependents;
  for (const ktree::Dependent* dependent : edge.dependents()) dependents.add(dependent->describe());
  bool leads = target && target != cpython::absent() && edge.holds();
  edges.add(Py_BuildValue("{ss ss sN sN}", "label", edge.label().c_str(), "state",
                          kStates[static_cast<int>(edge.state())], "target",
                          leads ? PyTuple_Pack(1, target) : PyTuple_New(0), "dependents",
                          dependents.release()));
}

void add_namespace(List& edges, ktree::Namespace& space) {
  space.for_each_binding([&](ktree::Binding& binding) {
    add_edge(edges, binding.value, cpython::find_name(space.dict, binding.name.get()));
    if (!binding.slot.dependents().empty()) add_edge(edges, binding.slot);
  });
}

}  // namespace

PyObject* describe_statistics(bool running) {
  Statistics totals;
  if (running) {
    engine->sweep();
    totals = engine->statistics;
  }
  return Py_BuildValue("{sl sl sl sl sl sd sl}", "compiled", totals.compiled, "declined",
                       totals.declined, "invalidated", totals.invalidated, "exits", totals.exits,
                       "instructions", totals.instructions, "compile_seconds",
                       std::chrono::duration<double>(totals.compiling).count(), "code_bytes",
                       totals.code_bytes);
}

PyObject* describe_versions(PyCodeObject* object) {
  List versions;
  if (const Code* code = Engine::find(object)) {
    for (const auto& version : code->versions) versions.add(describe(*version));
  }
  return versions.release();
}

PyObject* describe_edges(PyObject* object) {
  ktree::Tree& tree = engine->tree();
  List edges;
  if (PyDict_Check(object)) {
    if (ktree::Namespace* space = tree.module_node(object)) add_namespace(edges, *space);
  } else if (PyType_Check(object)) {
    if (ktree::ClassNode* node = tree.class_node(as<PyTypeObject>(object))) {
      add_edge(edges, node->bases);
      add_edge(edges, node->keeps_instances);
      if (node->attributes) add_namespace(edges, *node->attributes);
    }
  } else if (PyFunction_Check(object)) {
    const ktree::FunctionNode& node = tree.function_node(object);
    add_edge(edges, node.code);
    add_edge(edges, node.defaults, PyFunction_GET_DEFAULTS(object));
    if (const Code* code = Engine::find(as<PyCodeObject>(PyFunction_GET_CODE(object)))) {
      add_edge(edges, code->body);
    }
  }
  return edges.release();
}

}  // namespace ktjit::runtime
