// Relying on the knowledge tree.
#include "cpython/objects/tables.h"
#include "jit/frontend/builder/builder.h"

namespace ktjit::frontend {

bool Builder::depend(ktree::Edge& edge) {
  if (edge.holds()) assumptions.edges.push_back(&edge);
  return edge.holds();
}

bool Builder::depend_on_class(PyTypeObject* type) {
  if (!PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) || lookups_.contains({type, nullptr}))
    return true;
  ktree::ClassNode* node = tree.class_node(type);
  return node && depend(node->bases) && lookups_.emplace(type, nullptr).second;
}

bool Builder::depend_on_instances(PyTypeObject* type) {
  // Of the built-in classes, only a module can be given another.
  if (!PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) && type != &PyModule_Type) return true;
  if (lookups_.contains({type, type})) return true;
  ktree::ClassNode* node = tree.class_node(type);
  return node && depend_on_class(type) && depend(node->keeps_instances) &&
         lookups_.emplace(type, type).second;
}

bool Builder::depend_on_lookup(PyTypeObject* type, PyObject* name, bool whole_mro) {
  if (!PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE)) return true;
  if (!whole_mro && lookups_.contains({type, name})) return true;
  if (!depend_on_class(type)) return false;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(type->tp_mro); i++) {
    auto* base = as<PyTypeObject>(PyTuple_GET_ITEM(type->tp_mro, i));
    if (PyType_HasFeature(base, Py_TPFLAGS_IMMUTABLETYPE)) continue;
    ktree::ClassNode* node = tree.class_node(base);
    if (!node || !node->attributes || !cpython::is_namespace(base->tp_dict) ||
        !depend(node->attributes->binding(name).value)) {
      return false;
    }
    if (!whole_mro && cpython::find_name(base->tp_dict, name) != cpython::absent()) break;
  }
  lookups_.emplace(type, name);
  return true;
}

bool Builder::depend_on_lookups(PyTypeObject* type, std::initializer_list<PyObject*> names) {
  return std::ranges::all_of(names, [&](PyObject* name) { return depend_on_lookup(type, name); });
}

bool Builder::depend_on_unit(Unit& unit) {
  if (!depend(unit.body)) return false;
  auto same = [&](const auto& known) { return known.get() == &unit; };
  if (std::ranges::none_of(assumptions.units, same)) {
    assumptions.units.push_back(unit.shared_from_this());
  }
  return true;
}

}  // namespace ktjit::frontend
