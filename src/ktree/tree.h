// The knowledge tree: all that compiled code takes for granted, and the watchers that keep it true.
#pragma once

#include <bitset>
#include <unordered_map>

#include "ktree/nodes.h"

namespace ktjit::ktree {

class Tree {
 public:
  // Hears of functions whose code is about to be replaced, or that are about to die.
  using FunctionListener = void (*)(PyObject* function, bool dying);

  // Starts watching. There is one tree in a process. False if no watcher is to be had.
  bool start(FunctionListener listener);
  int dict_watcher() const { return dict_watcher_; }

  // These make the node if it is new. They give null for what cannot be watched.
  Namespace* module_node(PyObject* dict);
  ClassNode* class_node(PyTypeObject* type);
  FunctionNode& function_node(PyObject* function);

  // These give null once the object has died.
  Namespace* module_node(NodeId id) const { return find(modules_by_id_, id); }
  ClassNode* class_node(NodeId id) const { return find(classes_by_id_, id); }

  void class_assigned(PyTypeObject* old_class);
  void bases_assigned(PyTypeObject* type);

 private:
  template <class Key, class Value>
  using Map = std::pmr::unordered_map<Key, Value>;

  template <class Node>
  static Node* find(const Map<NodeId, Node*>& nodes, NodeId id) {
    auto found = nodes.find(id);
    return found == nodes.end() ? nullptr : found->second;
  }

  Namespace* watch(PyObject* dict, const std::string& name);
  void on_dict_event(PyDict_WatchEvent event, PyObject* dict, PyObject* key, PyObject* value);
  void on_function_event(PyFunction_WatchEvent event, PyObject* function);

  Map<PyObject*, Namespace> namespaces_{lasting_memory()};
  Map<PyTypeObject*, ClassNode> classes_{lasting_memory()};
  Map<PyObject*, FunctionNode> functions_{lasting_memory()};
  Map<NodeId, Namespace*> modules_by_id_{lasting_memory()};
  Map<NodeId, ClassNode*> classes_by_id_{lasting_memory()};
  // Recording asks for the same few classes over and over.
  std::array<ClassNode*, 256> recent_classes_{};
  Namespace* recent_namespace_ = nullptr;
  // Most functions that die have no node, and a bit for their addresses says so.
  std::bitset<1 << 14> may_have_node_;
  FunctionListener listener_ = nullptr;
  NodeId last_id_ = 0;
  int dict_watcher_ = -1;
};

}  // namespace ktjit::ktree
