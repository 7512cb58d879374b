// The nodes of the knowledge tree. None keeps its object alive: each dies when a watcher reports
// that its object does, and takes the dependents of its edges with it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>

#include "cpython/python.h"
#include "ktree/edge.h"

namespace ktjit::ktree {

// Names a node for as long as it lives, and nothing afterwards. Zero names nothing.
using NodeId = uint32_t;

// A name in a namespace. While its edge holds, it leads to a constant, or says that the name is
// absent. Once it diverges, code reads the slot, and relies only on that staying where it is.
struct Binding {
  Binding(cpython::Ref name, const std::string& label, Edge::State state)
      : name(std::move(name)), value(label, state), slot("slot of " + label) {}

  cpython::Ref name;
  Edge value;
  Edge slot;
};

// The watched dict behind a module node or a class node.
class Namespace {
 public:
  Namespace(NodeId id, PyObject* dict, const std::string& name)
      : id(id), dict(dict), name(name), alive(name) {}

  Binding& binding(PyObject* name);
  // Where the dict keeps the value of this name, or null.
  PyObject** slot_of(PyObject* name);
  void on_event(PyDict_WatchEvent event, PyObject* key, PyObject* value);

  template <class Visit>
  void for_each_binding(Visit&& visit) {
    for (auto& [key, binding] : bindings_) visit(binding);
  }

  const NodeId id;
  PyObject* const dict;
  const std::string name;
  Edge alive;
  PyTypeObject* owner = nullptr;  // the class whose dict this is

 private:
  struct NameHash {
    size_t operator()(PyObject* name) const { return PyObject_Hash(name); }
  };
  struct SameName {
    bool operator()(PyObject* a, PyObject* b) const { return a == b || !PyUnicode_Compare(a, b); }
  };
  std::pmr::unordered_map<PyObject*, Binding, NameHash, SameName> bindings_{lasting_memory()};
  const void* keys_ = nullptr;  // the table that the slots were last seen in
};

struct ClassNode {
  ClassNode(NodeId id, PyTypeObject* type, Namespace* attributes)
      : id(id),
        type(type),
        attributes(attributes),
        bases(std::string(type->tp_name) + ".__mro__"),
        keeps_instances("instances of " + std::string(type->tp_name) + " keep their class") {}

  const NodeId id;
  PyTypeObject* const type;
  Namespace* const attributes;  // null for a built-in class, which never changes
  Edge bases;                   // also stands for the class being alive
  Edge keeps_instances;
};

struct FunctionNode {
  explicit FunctionNode(const std::string& name)
      : code(name + ".__code__"), defaults(name + ".__defaults__") {}

  Edge code;
  Edge defaults;
};

// The first few distinct things seen at one place, and whether there were others.
template <class T>
struct Few {
  static constexpr int kCapacity = 4;

  // True if that is news.
  bool add(const T& item) {
    if (open || std::find(begin(), end(), item) != end()) return false;
    if (count == kCapacity) return open = true;
    items[count++] = item;
    return true;
  }
  const T* begin() const { return items.data(); }
  const T* end() const { return items.data() + count; }

  std::array<T, kCapacity> items{};
  uint8_t count = 0;
  bool open = false;
};

// An instance node: the classes that a value may have.
using TypeSet = Few<NodeId>;

}  // namespace ktjit::ktree
