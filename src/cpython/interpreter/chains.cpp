#include "cpython/interpreter/chains.h"

#include <algorithm>

#include "cpython/interpreter/generators.h"
#include "cpython/interpreter/monitoring.h"

namespace ktjit::cpython {

std::array<Chain, 4> chains;
intptr_t unlinked_generators = 0;

namespace {

PyObject* members[std::size(chains)][Chain::kCapacity];
size_t evictions = 0;
uintptr_t tools = 0;  // one that has come and gone may have raised in any frame

}  // namespace

Chain& chain_from(PyThreadState* thread, PyObject* root) {
  if (uintptr_t now = monitoring::idle_breaker(thread); std::exchange(tools, now) != now)
    forget_chains();
  Chain* chain = std::ranges::find(chains, root, &Chain::root);
  // On its way down, `throw` can run an exception's constructor between the last two.
  if (chain != chains.end() && is_suspended(chain->leaf) &&
      (!chain->depth || is_delegating(chain->waiting().back()))) {
    return *chain;
  }
  if (chain == chains.end()) chain = std::ranges::find(chains, nullptr, &Chain::root);
  if (chain == chains.end()) chain = &chains[evictions++ % chains.size()];
  return *chain = {root, root, 0, members[chain - chains.data()]};
}

void forget_chains() {
  for (Chain& chain : chains) chain.root = nullptr;
}

void watch_chains() {
  static destructor free_generator = PyGen_Type.tp_dealloc;
  PyGen_Type.tp_dealloc = [](PyObject* generator) {
    free_generator(generator);
    forget_chains_with(generator);
  };
  // For the recursion limit, a delegate that ignores `close` or is running, and a bad `throw`.
  for (PyObject* error :
       {PyExc_RecursionError, PyExc_RuntimeError, PyExc_ValueError, PyExc_TypeError}) {
    as<PyTypeObject>(error)->tp_alloc = [](PyTypeObject* type, Py_ssize_t items) {
      forget_chains();
      return PyType_GenericAlloc(type, items);
    };
  }
}

}  // namespace ktjit::cpython
