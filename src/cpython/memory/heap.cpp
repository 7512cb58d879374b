// The allocator's and the collector's states move between micro releases. Both are found from
// objects that they have just handled, and are used only if they then behave as expected.
#include "cpython/memory/heap.h"

#include <algorithm>

// Early headers of 3.13 declare it without C linkage.
extern "C" int untrack_memory(unsigned domain, uintptr_t block) __asm__("PyTraceMalloc_Untrack");

namespace ktjit::cpython {

Heap heap;

namespace {

// A pool's list ends in the allocator's table, at an address that no pool has.
_obmalloc_state* state_behind(pool_header* pool) {
  size_t entry = size_t{2} * pool->szidx;
  while (pool == pool_of(pool)) pool = pool->nextpool;
  return reinterpret_cast<_obmalloc_state*>(&pool->nextpool - entry);
}

// The tree's root lies after the other counters, so it is where the headers say if they are.
bool is_sane(const _obmalloc_state& state, const pool_header* pool) {
  return pool->arenaindex < state.mgmt.maxarenas &&
         state.mgmt.narenas_currently_allocated <= state.mgmt.narenas_highwater &&
         state.mgmt.narenas_highwater <= state.mgmt.ntimes_arena_allocated &&
         state.usage.arena_map_mid_count > 0 &&
         state.usage.arena_map_mid_count <= state.usage.arena_map_bot_count &&
         // The size of an arena is a choice of the build. Aligning its pools may cost one of them.
         MAX_POOLS_IN_ARENA - state.mgmt.arenas[pool->arenaindex].ntotalpools <= 1;
}

void find_blocks() {
  const char* name = _PyMem_GetCurrentAllocatorName();
  if (!name || std::string_view(name) != "pymalloc") return;
  constexpr size_t kSize = 48;
  void* large = PyObject_Malloc(size_t{2} * SMALL_REQUEST_THRESHOLD);
  void* small = PyObject_Malloc(kSize);
  pool_header* pool = pool_of(small);
  if (large && small && INDEX2SIZE(pool->szidx) == kSize &&
      pool->maxnextoffset == POOL_SIZE - kSize) {
    // A full pool is in no list until it gets a block back.
    if (!pool->freeblock) PyObject_Free(std::exchange(small, nullptr));
    _obmalloc_state* state = state_behind(pool);
    if (is_sane(*state, pool) && is_in_arena(*state, pool) && !is_in_arena(*state, large)) {
      heap.blocks = state;
    }
  }
  PyObject_Free(small);
  PyObject_Free(large);
}

void find_allocator() {
  static PyMemAllocatorEx usual;
  PyMem_GetAllocator(PYMEM_DOMAIN_OBJ, &usual);
  PyMemAllocatorEx marked = usual;
  marked.malloc = [](void* context, size_t size) { return usual.malloc(context, size); };
  PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &marked);
  auto* words = reinterpret_cast<void**>(&_PyRuntime);
  auto* end = words + 2 * offsetof(_PyRuntimeState, allocators.debug) / sizeof(void*);
  auto* word = std::find(words, end, reinterpret_cast<void*>(marked.malloc));
  PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, &usual);
  if (word != end) found.allocator = word;
  if (found.allocator) return is_memory_traced() ? void() : find_blocks();
  found.allocator = &found.usual_allocator;
}

void find_collector() {
  Ref first(PySet_New(nullptr));
  if (!first) return;
  auto* young = reinterpret_cast<char*>(_PyGCHead_NEXT(_Py_AS_GC(first.get())));
  char* start = young - release::kGenerationsOffset;
  // Only a collector with generations has this pointer, and it vouches for the fields before it.
  if (*reinterpret_cast<char**>(start + release::kYoungPointerOffset) != young) return;
  auto* collector = reinterpret_cast<Collector*>(start);
  gc_generation& generation = generations_of(*collector)[0];
  int count = generation.count;
  Py_ssize_t* tracked = release::tracked_count(collector);
  Py_ssize_t before = tracked ? *tracked : 0;
  Ref second(PySet_New(nullptr));
  if (second && generation.count == count + 1 &&
      _PyGCHead_PREV(&generation.head) == _Py_AS_GC(second.get()) &&
      collector->enabled == PyGC_IsEnabled() && (!tracked || *tracked == before + 1)) {
    heap.collector = collector;
    if (tracked) heap.tracked = tracked;
  }
}

}  // namespace

void find_heap() {
  find_allocator();
  find_collector();
}

bool knows_heap() { return heap.blocks && heap.collector; }

bool is_memory_traced() {
  constexpr int kNotTracing = -2;
  if (!found.usual_allocator && untrack_memory(0, 0) == kNotTracing)
    found.usual_allocator = *found.allocator;
  return !Heap::is_plain();
}

void schedule_collection() {
  if (heap.collector->enabled && generations_of(*heap.collector)[0].threshold) {
    _Py_set_eval_breaker_bit(PyThreadState_GetUnchecked(), _PY_GC_SCHEDULED_BIT);
  }
}

PyObject* allocate_through_api(PyTypeObject* type, size_t size) {
  size_t extra = size - std::min<size_t>(size, type->tp_basicsize);
  PyObject* object =
      must_allocate([=] { return PyUnstable_Object_GC_NewWithExtraData(type, extra); });
  PyObject_GC_Track(object);
  return object;
}

}  // namespace ktjit::cpython
