#include "cpython/heap.h"
//
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "cpython/pacing.h"

namespace ktjit::cpython {
namespace {

// A program that builds a large structure makes no garbage, and yet the collector walks all of it
// about seven times. So each fruitless collection doubles the wait for the next, and one that finds
// garbage restores CPython's pace. The wait is bounded by the size of the heap, and so is the
// garbage that can gather unnoticed.
class Pace {
 public:
  bool skips(Collector& collector) {
    gc_generation& young = generations_of(collector)[0];
    gc_generation& middle = generations_of(collector)[1];
    gc_generation& old = generations_of(collector)[2];
    // Who tunes the collector gets what they ask for.
    if (young.threshold != kUsualThreshold || middle.threshold != kUsualRatio ||
        old.threshold != kUsualRatio || collector.debug || young.count <= young.threshold) {
      return false;
    }
    review(collector);
    waited_ += young.count;
    if (waited_ >= wait_ || large_bytes() > most_large_bytes_) {
      expects_full_ = old.count > old.threshold;
      return false;
    }
    // The older generations come due as they would have.
    young.count = 0;
    if (middle.count++ > 2 * middle.threshold) middle.count -= middle.threshold + 1, old.count++;
    return true;
  }

 private:
  static constexpr int kUsualThreshold = 2000;
  static constexpr int kUsualRatio = 10;
  static constexpr int64_t kFruitless = 64;  // allocations for each object of garbage
  static constexpr int64_t kLeastBound = 100'000;
  static constexpr int64_t kSpareBytes = 4 << 20;
  static constexpr int64_t kBytesPerAllocation = 256;

  static int64_t small_bytes() {
    return heap.blocks ? static_cast<int64_t>(heap.blocks->mgmt.narenas_highwater) * ARENA_SIZE : 0;
  }

  // Garbage may own buffers, whose size no count of objects tells.
  static int64_t large_bytes() {
    rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_maxrss * 1024 - small_bytes();
  }

  void review(const Collector& collector) {
    int64_t collections = 0;
    int64_t garbage = 0;
    for (int generation = 0; generation < NUM_GENERATIONS; generation++) {
      collections += release::statistics(collector, generation).collections;
      garbage += release::statistics(collector, generation).collected;
    }
    if (collections == collections_) return;
    int64_t full = release::statistics(collector, NUM_GENERATIONS - 1).collections;
    bool asked_for = full - full_ > expects_full_;
    int64_t allocations = std::max(waited_, (collections - collections_) * kUsualThreshold);
    bool fruitless = !asked_for && (garbage - garbage_) * kFruitless < allocations;
    int64_t bound = kLeastBound + small_bytes() / kBytesPerAllocation;
    wait_ = fruitless ? std::min(std::max(wait_, 2 * waited_), bound) : 0;
    collections_ = collections, garbage_ = garbage, full_ = full;
    waited_ = 0;
    most_large_bytes_ = fruitless ? large_bytes() * 9 / 8 + kSpareBytes : 0;
    expects_full_ = false;
  }

  int64_t wait_ = 0;  // in allocations
  int64_t waited_ = 0;
  int64_t most_large_bytes_ = 0;
  int64_t collections_ = 0;
  int64_t full_ = 0;
  int64_t garbage_ = 0;
  bool expects_full_ = false;
} pace;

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

void pace_collections(PyThreadState* thread) {
  if (heap.collector && _Py_eval_breaker_bit_is_set(thread, _PY_GC_SCHEDULED_BIT) &&
      pace.skips(*heap.collector)) {
    _Py_unset_eval_breaker_bit(thread, _PY_GC_SCHEDULED_BIT);
  }
}

void supply_arenas() {
  PyObject_GetArenaAllocator(&stock);
  // CPython's own maps and unmaps pages, so each can free what the other has made.
  bool maps = !stock.ctx && object_file_of(reinterpret_cast<void*>(stock.alloc)) ==
                                object_file_of(reinterpret_cast<void*>(PyObject_Malloc));
  PyObjectArenaAllocator own{nullptr, allocate_arena, free_arena};
  if (heap.blocks && maps) PyObject_SetArenaAllocator(&own);
}

}  // namespace ktjit::cpython
