// Making a container can start no collection here, since that waits for the interpreter. So the
// tree holds still while it is read.
#include "runtime/insight/inspection.h"

#include "cpython/objects/tables.h"
#include "runtime/engine.h"
#include "runtime/insight/list.h"

namespace ktjit::runtime {
namespace {

using cpython::as;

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

// The instructions whose operands' classes a programmer can do something about.
const char* kind_of(const cpython::Instruction& at) {
  using enum cpython::Opcode;
  switch (at.opcode) {
    case Binary:
    case Compare: return "operator";
    case Subscript: return "subscript";
    case LoadAttr:
    case LoadMethod: return "attribute";
    case Call:
    case CallKeywords: return "call";
    default: return "other";
  }
}

// An open set ends with "...".
PyObject* describe(const ktree::TypeSet& types) {
  List names;
  for (ktree::NodeId id : types) {
    if (ktree::ClassNode* node = engine->tree().class_node(id)) names.add(node->type->tp_name);
  }
  if (types.open) names.add("...");
  return names.release();
}

PyObject* describe_sites(const Code& code) {
  List sites;
  for (size_t i = 0; i < code.sites.size(); i++) {
    const jit::Site& site = code.sites[i];
    if (!site.operands && !site.has(jit::kRaised)) continue;
    const cpython::Instruction& at = code.bytecode.instructions[i];
    const jit::Site::Operands& operands = code.operands[site.operands];
    sites.add(Py_BuildValue("{ss sN s(NN) sN sN}", "kind", kind_of(at), "span",
                            describe_span(code.code, at.offset), "types", describe(operands[0]),
                            describe(operands[1]), "huge", PyBool_FromLong(site.has(jit::kHugeInt)),
                            "raises", PyBool_FromLong(site.has(jit::kRaised))));
  }
  return sites.release();
}

const char* state_of(PyCodeObject* object) {
  const Code* code = Engine::find(object);
  if (code && !code->versions.empty()) return "compiled";
  if (code && code->trial.is_lost()) return "withdrawn";
  if (Engine::is_refused(object) || (code && !code->body.holds())) return "refused";
  if (cpython::monitoring::others_listen_to(object) ||
      cpython::monitoring::others_listen(PyThreadState_Get())) {
    return "watched";
  }
  if (!code) return "cold";
  if (code->rounds >= jit::kMaxRounds) return "unstable";
  auto declined = [](const Gate& gate) { return gate.stage == Gate::Stage::Declined; };
  if (declined(code->top) || std::ranges::any_of(code->gates, declined)) return "declined";
  return code->rounds ? "discarded" : "cold";
}

}  // namespace

PyObject* describe_place(PyCodeObject* code) {
  return Py_BuildValue("(OOi)", code->co_filename, code->co_qualname, code->co_firstlineno);
}

PyObject* describe_span(PyCodeObject* code, int offset) {
  int line = 0, column = 0, end_line = 0, end_column = 0;
  PyCode_Addr2Location(code, 2 * offset, &line, &column, &end_line, &end_column);
  return Py_BuildValue("(iiii)", line, column, end_line, end_column);
}

PyObject* describe_code(PyCodeObject* object) {
  const Code* code = Engine::find(object);
  List callees;
  for_each_callee(object, [&](PyCodeObject* callee) { callees.add(describe_place(callee)); });
  return Py_BuildValue("{sN ss sN sN sN}", "place", describe_place(object), "state",
                       state_of(object), "versions", describe_versions(object), "sites",
                       code ? describe_sites(*code) : PyList_New(0), "callees", callees.release());
}

void for_each_callee(PyCodeObject* object, const std::function<void(PyCodeObject*)>& visit) {
  const Code* code = Engine::find(object);
  if (!code) return;
  for (const auto& version : code->versions) {
    for (const auto& unit : version->compiled.assumptions.units) {
      if (unit->code != object) visit(unit->code);
    }
  }
}

PyObject* describe_neighbours(PyCodeObject* object) {
  std::unordered_set<PyCodeObject*> neighbours;
  for_each_callee(object, [&](PyCodeObject* callee) { neighbours.insert(callee); });
  engine->for_each_version([&](const Version& version) {
    for (const auto& unit : version.compiled.assumptions.units) {
      if (unit->code == object) neighbours.insert(version.code.code);
    }
  });
  List described;
  for (PyCodeObject* code : neighbours) described.add(describe_code(code));
  return described.release();
}

PyObject* describe_statistics(bool running) {
  Statistics totals;
  if (running) {
    engine->sweep();
    totals = engine->statistics;
  }
  return Py_BuildValue(
      "{sl sl sl sl sl sd sd sl}", "compiled", totals.compiled, "declined", totals.declined,
      "invalidated", totals.invalidated, "exits", totals.exits, "instructions", totals.instructions,
      "compile_seconds", std::chrono::duration<double>(totals.compiling).count(),
      "longest_pause_seconds", std::chrono::duration<double>(totals.longest_pause).count(),
      "code_bytes", totals.code_bytes);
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
