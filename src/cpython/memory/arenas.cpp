#include "cpython/memory/heap.h"
//
#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "cpython/memory/arenas.h"

namespace ktjit::cpython {
namespace {

// Interpreters with a GIL of their own share these, and a lock would not survive a fork.
template <size_t Size, size_t Count>
class Spares {
 public:
  void* take(size_t size) {
    for (std::atomic<void*>& slot : slots_) {
      if (void* block = size == Size && slot ? slot.exchange(nullptr) : nullptr) return block;
    }
    return nullptr;
  }
  bool keep(void* block, size_t size) {
    return size == Size && std::ranges::any_of(slots_, [&](std::atomic<void*>& slot) {
             void* empty = nullptr;
             return slot.compare_exchange_strong(empty, block);
           });
  }

 private:
  std::array<std::atomic<void*>, Count> slots_{};
};

constexpr size_t kStackChunk = size_t{16} << 10;
constexpr int kArenasOnDemand = 2;

PyObjectArenaAllocator stock;
Spares<ARENA_SIZE, 8> spare_arenas;
// Calls that cross the end of a chunk of the frame stack would map and unmap one each time.
Spares<kStackChunk, 8> spare_chunks;
std::atomic<int> arenas_made;

void free_arena(void* /*context*/, void* block, size_t size) {
  if (!spare_arenas.keep(block, size) && !spare_chunks.keep(block, size)) munmap(block, size);
}

void* allocate_arena(void* context, size_t size) {
  if (void* spare = spare_arenas.take(size)) return spare;
  if (void* spare = spare_chunks.take(size)) return spare;
  if (size != ARENA_SIZE || arenas_made++ < kArenasOnDemand) return stock.alloc(context, size);
  // A heap that keeps growing will use all of it, and one call costs less than a fault for each
  // page.
  void* arena = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  return arena == MAP_FAILED ? nullptr : arena;
}

void* object_file_of(void* function) {
  Dl_info info;
  return dladdr(function, &info) ? info.dli_fbase : nullptr;
}

}  // namespace

void supply_arenas() {
  PyObject_GetArenaAllocator(&stock);
  // CPython's own maps and unmaps pages, so each can free what the other has made.
  bool maps = !stock.ctx && object_file_of(reinterpret_cast<void*>(stock.alloc)) ==
                                object_file_of(reinterpret_cast<void*>(PyObject_Malloc));
  PyObjectArenaAllocator own{nullptr, allocate_arena, free_arena};
  if (heap.blocks && maps) PyObject_SetArenaAllocator(&own);
}

}  // namespace ktjit::cpython
