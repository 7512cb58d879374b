#include "ktree/nodes.h"

#include "cpython/layout.h"
#include "cpython/objects/tables.h"

namespace ktjit::ktree {
namespace {

// A function or class is rebound now and then, by a test's patch or a notebook's cell, and code is
// much the worse for not knowing it. Data that has changed once tends to go on changing.
int patience_for(PyObject* value) {
  constexpr int kRebindings = 8;
  return !value || PyCallable_Check(value) || PyModule_Check(value) ||
                 cpython::is_placeholder(value)
             ? kRebindings
             : 0;
}

}  // namespace

Binding& Namespace::binding(PyObject* key) {
  auto found = bindings_.find(key);
  if (found != bindings_.end()) return found->second;
  auto state = cpython::find_name(dict, key) == cpython::absent() ? Edge::State::Unknown
                                                                  : Edge::State::AssignedOnce;
  std::string label = name + "." + std::string(cpython::text_of(key));
  return bindings_.try_emplace(key, cpython::Ref::borrow(key), label, state).first->second;
}

void Namespace::on_event(PyDict_WatchEvent event, PyObject* key, PyObject* value) {
  bool one_name = event == PyDict_EVENT_ADDED || event == PyDict_EVENT_MODIFIED ||
                  event == PyDict_EVENT_DELETED;
  // A key of another class may equal any name, and makes the dict change its layout.
  if (!one_name || !PyUnicode_CheckExact(key)) {
    for_each_binding([](Binding& binding) {
      binding.value.change(patience_for(nullptr));
      binding.slot.discard_dependents();
    });
    return;
  }
  // The report of an addition comes before the dict grows in some releases, and after in others.
  if (event == PyDict_EVENT_ADDED && (cpython::is_full(dict) || cpython::keys_of(dict) != keys_)) {
    keys_ = cpython::keys_of(dict);
    for_each_binding([](Binding& binding) { binding.slot.discard_dependents(); });
  }
  auto found = bindings_.find(key);
  if (found == bindings_.end()) return;
  found->second.value.change(patience_for(value));
  if (event != PyDict_EVENT_MODIFIED || cpython::is_placeholder(value))
    found->second.slot.discard_dependents();
}

PyObject** Namespace::slot_of(PyObject* key) {
  keys_ = cpython::keys_of(dict);
  intptr_t entry = cpython::dict_find(dict, key);
  return entry > cpython::kDeclined ? reinterpret_cast<PyObject**>(entry) : nullptr;
}

}  // namespace ktjit::ktree
