#include "jit/x64/code_space.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

// Debian's static asmjit refers to `stderr` in a way that no shared object may. The linker sends
// that reference here.
extern "C" {
FILE* __wrap_stderr = nullptr;  // NOLINT(bugprone-reserved-identifier)
}

namespace ktjit::x64 {

// Defined in code_region.cpp.
[[gnu::visibility("hidden")]] extern uint8_t region[] asm("ktjit_compiled_code");

namespace {

alignas(
    jit::Cell) uint8_t cells[CodeSpace::kCapacity / CodeSpace::kPageSize + 8][sizeof(jit::Cell)];

}  // namespace

CodeSpace::CodeSpace() : gaps_{{region, kCapacity}} {
  __wrap_stderr = *static_cast<FILE**>(dlsym(RTLD_DEFAULT, "stderr"));
}

std::span<uint8_t> CodeSpace::allocate(size_t size) {
  size = (size + kPageSize - 1) / kPageSize * kPageSize;
  auto gap = std::ranges::find_if(gaps_, [=](const auto& gap) { return gap.second >= size; });
  if (gap == gaps_.end()) return {};
  auto [start, room] = *gap;
  if (room > size) gaps_.emplace(start + size, room - size);
  gaps_.erase(gap);
  used_ += size;
  return {start, size};
}

bool CodeSpace::seal(std::span<uint8_t> pages) {
  return mprotect(pages.data(), pages.size(), PROT_READ | PROT_EXEC) == 0;
}

void CodeSpace::free(std::span<uint8_t> pages) {
  if (pages.empty() || mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
    return;
  }
  used_ -= pages.size();
  auto gap = gaps_.emplace(pages.data(), pages.size()).first;
  auto absorb_next = [&](auto first) {
    auto second = std::next(first);
    if (second == gaps_.end() || first->first + first->second != second->first) return;
    first->second += second->second;
    gaps_.erase(second);
  };
  absorb_next(gap);
  if (gap != gaps_.begin()) absorb_next(std::prev(gap));
}

jit::Cell* CodeSpace::new_cell() {
  if (spare_cells_.empty()) return new (cells[cells_used_++]) jit::Cell;
  jit::Cell* cell = spare_cells_.back();
  spare_cells_.pop_back();
  return new (cell) jit::Cell;
}

bool CodeSpace::reaches(const void* address) {
  constexpr intptr_t kReach = intptr_t{1} << 30;
  return std::abs(reinterpret_cast<intptr_t>(address) - reinterpret_cast<intptr_t>(region)) <
         kReach;
}

}  // namespace ktjit::x64
