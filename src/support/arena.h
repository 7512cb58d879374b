// Memory for one compilation: chunks from mimalloc that are freed together.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <memory_resource>
#include <span>
#include <utility>
#include <vector>

namespace ktjit {

template <class T>
using Vector = std::pmr::vector<T>;

// Never runs destructors, so what lives here may own nothing outside the arena.
class Arena final : public std::pmr::memory_resource {
 public:
  Arena() = default;
  ~Arena() override;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  template <class T, class... Args>
  T* make(Args&&... args) {
    return new (take(sizeof(T))) T(std::forward<Args>(args)...);
  }

  template <class T>
  std::span<T> array(size_t count) {
    T* items = static_cast<T*>(take(count * sizeof(T)));  // NOLINT(bugprone-sizeof-expression)
    std::uninitialized_value_construct_n(items, count);
    return {items, count};
  }

  template <class T>
  std::span<T> copy(std::span<const T> source) {
    T* items = static_cast<T*>(take(source.size_bytes()));
    std::uninitialized_copy(source.begin(), source.end(), items);
    return {items, source.size()};
  }

 private:
  void* take(size_t size) {
    size = (size + 7) & ~size_t{7};
    if (size > static_cast<size_t>(end_ - next_)) grow(size);
    return std::exchange(next_, next_ + size);
  }
  void grow(size_t size);

  void* do_allocate(size_t size, size_t /*alignment*/) override { return take(size); }
  void do_deallocate(void* /*block*/, size_t /*size*/, size_t /*alignment*/) override {}
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  struct Chunk {
    Chunk* previous;
    size_t mapped_size;  // zero if it is mimalloc's
  };

  Chunk* chunks_ = nullptr;
  size_t taken_ = 0;
  char* next_ = nullptr;
  char* end_ = nullptr;
};

// Memory for what outlives a compilation: the tree, profiles and side tables.
std::pmr::memory_resource* lasting_memory();
size_t lasting_bytes();

// False if an allocation failed, for callers that are compiled without exceptions.
bool finds_memory(const std::function<void()>& action) noexcept;

}  // namespace ktjit
