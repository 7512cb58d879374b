// Executable memory. It lies within the extension's own image, so code reaches the extension's
// functions and data with 32-bit offsets.
//
// Each piece has pages of its own. They are writable only until the code is in place, and never
// writable and executable at once; a failure to protect them cannot touch code that is in use. They
// are private, so a forked child shares nothing with its parent.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "jit/exits.h"

namespace ktjit::x64 {

class CodeSpace {
 public:
  static constexpr size_t kCapacity = size_t{64} << 20;
  static constexpr size_t kPageSize = 4096;

  CodeSpace();

  // Writable pages, or an empty span if the space is full.
  std::span<uint8_t> allocate(size_t size);
  // Makes them executable instead.
  static bool seal(std::span<uint8_t> pages);
  void free(std::span<uint8_t> pages);
  size_t used() const { return used_; }

  // There is one for each page, so they cannot run out first.
  jit::Cell* new_cell();
  void free(jit::Cell* cell) { spare_cells_.push_back(cell); }

  static bool reaches(const void* address);

 private:
  std::map<uint8_t*, size_t> gaps_;
  std::vector<jit::Cell*> spare_cells_;
  size_t cells_used_ = 0;
  size_t used_ = 0;
};

}  // namespace ktjit::x64
