#include "ktree/tree.h"

#include "cpython/objects/tables.h"

namespace ktjit::ktree {
namespace {

using cpython::as;

// CPython's watchers carry no context.
Tree* watching = nullptr;

size_t address_bits(const PyObject* function) {
  return reinterpret_cast<uintptr_t>(function) * 0x9E3779B97F4A7C15 >> 50;
}

size_t recent_place(const PyTypeObject* type) {
  return (reinterpret_cast<uintptr_t>(type) * 0x9E3779B97F4A7C15) >> 56;
}

// Other code gets the same numbers as it would without ktjit.
int add_last_dict_watcher(PyDict_WatchCallback callback) {
  int watcher = PyDict_AddWatcher(callback);
  int later = watcher < 0 ? -1 : add_last_dict_watcher(callback);
  PyErr_Clear();
  if (later >= 0) PyDict_ClearWatcher(watcher);
  return std::max(watcher, later);
}

}  // namespace

bool Tree::start(FunctionListener listener) {
  watching = this;
  listener_ = listener;
  dict_watcher_ = add_last_dict_watcher(
      [](PyDict_WatchEvent event, PyObject* dict, PyObject* key, PyObject* value) {
        watching->on_dict_event(event, dict, key, value);
        return 0;
      });
  bool started =
      dict_watcher_ >= 0 &&
      PyFunction_AddWatcher([](PyFunction_WatchEvent event, PyFunctionObject* function, PyObject*) {
        if (event != PyFunction_EVENT_CREATE) {
          watching->on_function_event(event, cpython::as_object(function));
        }
        return 0;
      }) >= 0;
  PyErr_Clear();
  return started;
}

Namespace* Tree::watch(PyObject* dict, const std::string& name) {
  auto [place, added] = namespaces_.try_emplace(dict, ++last_id_, dict, name);
  if (added) {
    PyDict_Watch(dict_watcher_, dict);
    modules_by_id_[last_id_] = &place->second;
  }
  return &place->second;
}

Namespace* Tree::module_node(PyObject* dict) {
  if (!cpython::is_namespace(dict)) return nullptr;
  auto found = namespaces_.find(dict);
  if (found != namespaces_.end()) return &found->second;
  PyObject* name = PyDict_GetItemString(dict, "__name__");
  bool named = name && PyUnicode_CheckExact(name);
  return watch(dict, std::string(named ? cpython::text_of(name) : "<globals>"));
}

// A class dies only by way of the collector, which first clears its dict. So the dict's watcher
// reports its death as well as each changed attribute, where a type watcher names no attribute and
// falls silent once the class has used up its version tags.
ClassNode* Tree::class_node(PyTypeObject* type) {
  ClassNode*& recent = recent_classes_[recent_place(type)];
  if (recent && recent->type == type) return recent;
  auto found = classes_.find(type);
  if (found != classes_.end()) return recent = &found->second;
  Namespace* attributes = nullptr;
  if (PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE)) {
    if (!type->tp_mro || !type->tp_dict || !PyDict_GET_SIZE(type->tp_dict)) return nullptr;
    attributes = watch(type->tp_dict, type->tp_name);
    if (attributes->owner) return nullptr;
    attributes->owner = type;
  }
  recent = &classes_.try_emplace(type, ++last_id_, type, attributes).first->second;
  return classes_by_id_[last_id_] = recent;
}

FunctionNode& Tree::function_node(PyObject* function) {
  std::string name(cpython::text_of(as<PyFunctionObject>(function)->func_qualname));
  may_have_node_.set(address_bits(function));
  return functions_.try_emplace(function, name).first->second;
}

void Tree::class_assigned(PyTypeObject* old_class) {
  if (ClassNode* node = class_node(old_class)) node->keeps_instances.change(0);
}

void Tree::bases_assigned(PyTypeObject* type) {
  constexpr int kRebasings = 8;
  for (auto& [other, node] : classes_) {
    if (PyType_IsSubtype(other, type)) node.bases.change(kRebasings);
  }
}

void Tree::on_dict_event(PyDict_WatchEvent event, PyObject* dict, PyObject* key, PyObject* value) {
  if (!recent_namespace_ || recent_namespace_->dict != dict) {
    auto found = namespaces_.find(dict);
    if (found == namespaces_.end()) return;
    recent_namespace_ = &found->second;
  }
  Namespace& space = *recent_namespace_;
  bool dying = event == PyDict_EVENT_DEALLOCATED || (event == PyDict_EVENT_CLEARED && space.owner);
  if (!dying) return space.on_event(event, key, value);
  if (space.owner) {
    recent_classes_[recent_place(space.owner)] = nullptr;
    classes_by_id_.erase(classes_.at(space.owner).id);
    classes_.erase(space.owner);
  }
  recent_namespace_ = nullptr;
  modules_by_id_.erase(space.id);
  namespaces_.erase(dict);
}

void Tree::on_function_event(PyFunction_WatchEvent event, PyObject* function) {
  constexpr int kReplacements = 8;
  bool dying = event == PyFunction_EVENT_DESTROY;
  if (dying || event == PyFunction_EVENT_MODIFY_CODE) listener_(function, dying);
  if (!may_have_node_[address_bits(function)]) return;
  auto found = functions_.find(function);
  if (found == functions_.end()) return;
  if (dying) {
    functions_.erase(found);
  } else {
    FunctionNode& node = found->second;
    (event == PyFunction_EVENT_MODIFY_CODE ? node.code : node.defaults).change(kReplacements);
  }
}

}  // namespace ktjit::ktree
