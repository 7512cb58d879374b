#include "cpython/memory/heap.h"
//
#include <sys/resource.h>

#include <algorithm>

#include "cpython/memory/pacing.h"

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
  static int64_t large_bytes() { return static_cast<int64_t>(peak_bytes()) - small_bytes(); }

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

}  // namespace

size_t peak_bytes() {
  rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_maxrss * size_t{1024};
}

void pace_collections(PyThreadState* thread) {
  if (heap.collector && _Py_eval_breaker_bit_is_set(thread, _PY_GC_SCHEDULED_BIT) &&
      pace.skips(*heap.collector)) {
    _Py_unset_eval_breaker_bit(thread, _PY_GC_SCHEDULED_BIT);
  }
}

}  // namespace ktjit::cpython
