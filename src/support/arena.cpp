#include "support/arena.h"

#include <mimalloc.h>

#include <new>

namespace ktjit {
namespace {

constexpr size_t kChunkSize = size_t{32} * 1024;

void* or_throw(void* block) {
  if (!block) throw std::bad_alloc();
  return block;
}

class LastingMemory final : public std::pmr::memory_resource {
  void* do_allocate(size_t size, size_t alignment) override {
    return or_throw(mi_malloc_aligned(size, alignment));
  }
  void do_deallocate(void* block, size_t /*size*/, size_t /*alignment*/) override {
    mi_free(block);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace

// A heap of its own would be simpler to free, but it can take over the pages of threads that have
// ended, and destroying it would then free lasting memory too.
Arena::~Arena() {
  constexpr int kManyChunks = 32;
  int count = 0;
  for (; chunks_; count++) mi_free(std::exchange(chunks_, *static_cast<void**>(chunks_)));
  // The next compilation of this size is far off, so its pages go back to the system.
  if (count > kManyChunks) mi_collect(true);
}

void Arena::grow(size_t size) {
  size = std::max(size + sizeof chunks_, kChunkSize);
  auto* chunk = static_cast<void**>(or_throw(mi_malloc(size)));
  *chunk = std::exchange(chunks_, chunk);
  next_ = reinterpret_cast<char*>(chunk + 1);
  end_ = reinterpret_cast<char*>(chunk) + size;
}

bool finds_memory(const std::function<void()>& action) noexcept {
  try {
    action();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

std::pmr::memory_resource* lasting_memory() {
  // Never destroyed: daemon threads may still use the side tables while the process exits.
  static auto* memory = new LastingMemory;
  return memory;
}

}  // namespace ktjit
