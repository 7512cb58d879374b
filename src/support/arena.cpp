#include "support/arena.h"

#include <mimalloc.h>
#include <sys/mman.h>

#include <new>

namespace ktjit {
namespace {

constexpr size_t kChunkSize = size_t{32} * 1024;
constexpr size_t kUsualNeed = 48 * kChunkSize;

void* map_pages(size_t size) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

void* or_throw(void* block) {
  if (!block) throw std::bad_alloc();
  return block;
}

size_t lasting = 0;  // bytes

class LastingMemory final : public std::pmr::memory_resource {
  void* do_allocate(size_t size, size_t alignment) override {
    void* block = or_throw(mi_malloc_aligned(size, alignment));
    lasting += size;
    return block;
  }
  void do_deallocate(void* block, size_t size, size_t /*alignment*/) override {
    lasting -= size;
    mi_free(block);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace

// A heap of its own would be simpler to free, but it can take over the pages of threads that have
// ended, and destroying it would then free lasting memory too.
Arena::~Arena() {
  while (Chunk* chunk = std::exchange(chunks_, chunks_ ? chunks_->previous : nullptr)) {
    chunk->mapped_size ? void(munmap(chunk, chunk->mapped_size)) : mi_free(chunk);
  }
}

// Few compilations need much, and mimalloc would keep the pages of the largest for good.
void Arena::grow(size_t size) {
  bool maps = taken_ >= kUsualNeed;
  size = std::max(size + sizeof(Chunk), maps ? taken_ / 4 : kChunkSize);
  void* block = or_throw(maps ? map_pages(size) : mi_malloc(size));
  chunks_ = new (block) Chunk{chunks_, maps ? size : 0};
  taken_ += size;
  next_ = reinterpret_cast<char*>(chunks_ + 1);
  end_ = static_cast<char*>(block) + size;
}

bool finds_memory(const std::function<void()>& action) noexcept {
  try {
    action();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

size_t lasting_bytes() { return lasting; }

std::pmr::memory_resource* lasting_memory() {
  // Never destroyed: daemon threads may still use the side tables while the process exits.
  static auto* memory = new LastingMemory;
  return memory;
}

}  // namespace ktjit
