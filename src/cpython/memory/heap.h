// CPython's small-block allocator and the collector's young list, used inline. Each function has an
// API form behind it, for builds and allocators that `find_heap` does not recognize.
#pragma once

#include "cpython/internal.h"
//
#include <cstring>
#include <span>

#include "cpython/layout.h"
#include "cpython/memory/memory.h"

namespace ktjit::cpython {

using Collector = _gc_runtime_state;

// Not every micro release's header has them as one array.
inline std::span<gc_generation, NUM_GENERATIONS> generations_of(Collector& collector) {
  auto* first = reinterpret_cast<char*>(&collector) + release::kGenerationsOffset;
  return std::span<gc_generation, NUM_GENERATIONS>(reinterpret_cast<gc_generation*>(first),
                                                   NUM_GENERATIONS);
}

struct Heap {
  _obmalloc_state* blocks = nullptr;
  Collector* collector = nullptr;  // if it has three generations
  Py_ssize_t* tracked = &untold;   // how many objects it tracks, where it counts them
  Py_ssize_t untold = 0;

  static bool is_plain() { return *found.allocator == found.usual_allocator; }
};
extern Heap heap;

void find_heap();

inline pool_header* pool_of(void* block) { return POOL_ADDR(block); }

inline void* take_from_pool(pool_header* pool) {
  uint8_t* block = pool->freeblock;
  uint8_t* next = *reinterpret_cast<uint8_t**>(block);
  if (!next && pool->nextoffset > pool->maxnextoffset) {
    // A full pool leaves its list.
    pool->nextpool->prevpool = pool->prevpool;
    pool->prevpool->nextpool = pool->nextpool;
  } else if (!next) {
    next = reinterpret_cast<uint8_t*>(pool) + pool->nextoffset;
    pool->nextoffset += INDEX2SIZE(pool->szidx);
    *reinterpret_cast<uint8_t**>(next) = nullptr;
  }
  pool->freeblock = next;
  pool->ref.count++;
  return block;
}

// Null where the API has to do it.
inline void* small_block(size_t size) {
  if (size - 1 >= SMALL_REQUEST_THRESHOLD || !heap.blocks || !heap.is_plain()) return nullptr;
  pool_header* pool = heap.blocks->pools.used[(size - 1) / ALIGNMENT * 2];
  return pool == pool->nextpool ? nullptr : take_from_pool(pool);
}

inline bool is_in_arena(const _obmalloc_state& state, void* block) {
  const arena_map_mid* middle = state.usage.arena_map_root.ptrs[MAP_TOP_INDEX(block)];
  const arena_map_bot* bottom = middle ? middle->ptrs[MAP_MID_INDEX(block)] : nullptr;
  if (!bottom) return false;
  auto [high, low] = bottom->arenas[MAP_BOT_INDEX(block)];
  auto tail = static_cast<int32_t>(AS_UINT(block) & ARENA_SIZE_MASK);
  return tail < low || (high && tail >= high);
}

// False where the API has to do it, as when the pool becomes empty.
inline bool return_small_block(void* block) {
  if (!heap.blocks || !heap.is_plain() || !is_in_arena(*heap.blocks, block)) return false;
  pool_header* pool = pool_of(block);
  // The only pool of its size stays in use even when empty, since the next block would need it.
  if (pool->ref.count == 1 && pool->nextpool != pool->prevpool) return false;
  if (!pool->freeblock) {
    pool->nextpool = heap.blocks->pools.used[size_t{2} * pool->szidx];
    pool->prevpool = std::exchange(pool->nextpool->prevpool, pool);
    pool->prevpool->nextpool = pool;
  }
  *static_cast<uint8_t**>(block) = std::exchange(pool->freeblock, static_cast<uint8_t*>(block));
  pool->ref.count--;
  return true;
}

// A call to memcpy costs more than the few words that most containers have.
inline void copy_words(PyObject* const* from, intptr_t count, PyObject** to) {
  for (intptr_t i = 0; i < count; i++) static_cast<PyObject* volatile*>(to)[i] = from[i];
}

// The compiler's own memset takes long to start, and `volatile` keeps this from becoming that.
inline void fill_words(void* start, size_t bytes, uint64_t word) {
  using Pair [[gnu::vector_size(16), gnu::aligned(8)]] = uint64_t;
  for (size_t i = 0; i < bytes / 16; i++) static_cast<volatile Pair*>(start)[i] = Pair{word, word};
  if (bytes & 8) static_cast<uint64_t*>(start)[bytes / 8 - 1] = word;
}

// As PyMem_Malloc and PyMem_Free.
inline void* allocate_items(size_t size) {
  void* block = small_block(size);
  return block ? block : PyMem_Malloc(size);
}
inline void free_items(void* block) {
  if (!return_small_block(block)) PyMem_Free(block);
}

inline void start_life(PyObject* object, PyTypeObject* type) {
  *reinterpret_cast<uint64_t*>(object) = 1;
  object->ob_type = type;
#ifdef Py_REF_DEBUG
  ++*found.total_references;
#endif
}

// An object that the collector does not know, with only its header set. Null if memory is short.
inline PyObject* allocate_leaf(PyTypeObject* type, size_t size) {
  auto* object = static_cast<PyObject*>(small_block(size));
  if (object) return start_life(object, type), object;
  object = static_cast<PyObject*>(PyObject_Malloc(size));
  return object ? PyObject_Init(object, type) : nullptr;
}

inline void end_life(void* block) {
#ifdef Py_REF_DEBUG
  --*found.total_references;
#endif
  if (!return_small_block(block)) PyObject_Free(block);
}

void schedule_collection();
PyObject* allocate_through_api(PyTypeObject* type, size_t size);

[[gnu::always_inline]] inline void untrack(PyObject* object) {
  if (!heap.collector) [[unlikely]]
    return PyObject_GC_UnTrack(object);
  PyGC_Head* link = _Py_AS_GC(object);
  if (!link->_gc_next) return;
  _PyGCHead_SET_NEXT(_PyGCHead_PREV(link), _PyGCHead_NEXT(link));
  _PyGCHead_SET_PREV(_PyGCHead_NEXT(link), _PyGCHead_PREV(link));
  link->_gc_next = 0;
  link->_gc_prev &= _PyGC_PREV_MASK_FINALIZED;
  --*heap.tracked;
}

// A collectable object with only its header set, and `prefix` bytes before that. It has a reference
// to its class, and must be filled before the interpreter next runs.
[[gnu::always_inline]] inline PyObject* allocate_collectable(PyTypeObject* type, size_t size,
                                                             size_t prefix, bool is_tracked) {
  if (!heap.collector || !heap.is_plain()) [[unlikely]] {
    PyObject* object = allocate_through_api(type, size);
    if (!is_tracked) untrack(object);
    return object;
  }
  void* block = small_block(prefix + size);
  if (!block) [[unlikely]]
    block = must_allocate([=] { return PyObject_Malloc(prefix + size); });
  if (prefix > sizeof(PyGC_Head)) std::memset(block, 0, 2 * sizeof(PyObject*));
  auto* object = reinterpret_cast<PyObject*>(static_cast<char*>(block) + prefix);
  start_life(object, type);
  if (type->tp_flags & Py_TPFLAGS_HEAPTYPE) Py_INCREF(type);

  gc_generation& young = generations_of(*heap.collector)[0];
  PyGC_Head* link = _Py_AS_GC(object);
  if (is_tracked) {
    link->_gc_next = reinterpret_cast<uintptr_t>(&young.head);
    link->_gc_prev = std::exchange(young.head._gc_prev, reinterpret_cast<uintptr_t>(link));
    reinterpret_cast<PyGC_Head*>(link->_gc_prev)->_gc_next = reinterpret_cast<uintptr_t>(link);
    ++*heap.tracked;
  } else {
    *link = {};
  }
  if (++young.count > young.threshold) [[unlikely]]
    schedule_collection();
  return object;
}

[[gnu::always_inline]] inline PyObject* allocate_tracked(PyTypeObject* type, size_t size,
                                                         size_t prefix = sizeof(PyGC_Head)) {
  return allocate_collectable(type, size, prefix, true);
}

// Frees a collectable object that holds nothing any more, and still has its last reference.
[[gnu::always_inline]] inline void free_tracked(PyObject* object,
                                                size_t prefix = sizeof(PyGC_Head)) {
  untrack(object);
  if (!heap.collector) [[unlikely]]
    return PyObject_GC_Del(object);
  int& count = generations_of(*heap.collector)[0].count;
  count -= count > 0;
  end_life(as<char>(object) - prefix);
}

}  // namespace ktjit::cpython
