// Going through the table of a set.
#pragma once

#include "cpython/internal.h"
//
#include <algorithm>
#include <bit>
#include <span>

#include "cpython/objects/tables.h"

namespace ktjit::cpython {

inline std::span<setentry> entries_of(PyObject* set) {
  return {as<PySetObject>(set)->table, static_cast<size_t>(as<PySetObject>(set)->mask) + 1};
}

// A deleted key leaves a marker with a hash that no key has.
inline bool is_live(const setentry& entry) { return entry.key && entry.hash != kNoHash; }

// Shows `goes_on` each key's entry in order, until it gives false. Most entries are empty, in no
// pattern, so a branch for each would often be mispredicted.
template <class GoesOn>
[[gnu::always_inline]] inline bool all_entries(PyObject* set, GoesOn&& goes_on) {
  std::span<setentry> table = entries_of(set);
  size_t stretch = std::min<size_t>(table.size(), 64);
  for (setentry* first = table.data(); first < table.data() + table.size(); first += stretch) {
    uint64_t filled = 0;
    for (size_t group = 0; group < stretch; group += PySet_MINSIZE) {
      uint64_t bits = 0;
#pragma GCC unroll 8
      for (int i = 0; i < PySet_MINSIZE; i++) bits |= uint64_t{!!first[group + i].key} << i;
      filled |= bits << group;
    }
    for (; filled; filled &= filled - 1) {
      setentry& entry = first[std::countr_zero(filled)];
      if (is_live(entry) && !goes_on(entry)) return false;
    }
  }
  return true;
}

}  // namespace ktjit::cpython
