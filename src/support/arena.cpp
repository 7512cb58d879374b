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

Arena::Arena() : heap_(or_throw(mi_heap_new())) {}

Arena::~Arena() { mi_heap_destroy(static_cast<mi_heap_t*>(heap_)); }

void Arena::grow(size_t size) {
  size = std::max(size, kChunkSize);
  next_ = static_cast<char*>(or_throw(mi_heap_malloc(static_cast<mi_heap_t*>(heap_), size)));
  end_ = next_ + size;
}

std::pmr::memory_resource* lasting_memory() {
  // Never destroyed: daemon threads may still use the side tables while the process exits.
  static auto* memory = new LastingMemory;
  return memory;
}

}  // namespace ktjit
