// Remembers where chains of `yield from` end, so that an item need not walk down its chain.
//
// A generator waits for its delegate until that has finished, whoever runs them. The only other way
// out is an error that the interpreter makes on the way down. So a chain is whole for as long as
// its leaf is suspended and no such error has been made.
#pragma once

#include <array>
#include <span>

#include "cpython/python.h"

namespace ktjit::cpython {

// It has no references, and is forgotten when either end dies.
struct Chain {
  static constexpr size_t kCapacity = 1024;

  PyObject* root = nullptr;
  PyObject* leaf = nullptr;
  size_t depth = 0;
  PyObject** members = nullptr;  // from the root to the one that waits for the leaf

  std::span<PyObject* const> waiting() const { return {members, depth}; }
  void descend(PyObject* delegate) { members[depth++] = std::exchange(leaf, delegate); }
  void ascend() { leaf = members[--depth]; }
};
extern std::array<Chain, 4> chains;
// How many wait for the leaf that is running, and still look suspended.
extern intptr_t unlinked_generators;

// As much as is known of the chain from `root`, which may be `root` alone.
Chain& chain_from(PyThreadState* thread, PyObject* root);

void forget_chains();
inline void forget_chains_with(const PyObject* dying) {
  for (Chain& chain : chains) {
    if (chain.root == dying || chain.leaf == dying) chain.root = nullptr;
  }
}

// Makes the interpreter report those deaths and errors.
void watch_chains();

}  // namespace ktjit::cpython
