#include "jit/x64/assembly.h"

#include <new>

namespace ktjit::x64 {

Assembly::Assembly() {
  if (holder_.init(asmjit::Environment::host()) ||
      holder_.newSection(&cold_, ".cold", SIZE_MAX, asmjit::SectionFlags::kExecutable, 8) ||
      holder_.attach(this)) {
    throw std::bad_alloc();
  }
  setErrorHandler(&errors_);
  addEncodingOptions(asmjit::EncodingOptions::kOptimizedAlign);
}

// Leaves the flags alone.
void Assembly::load_constant(const Gp& target, int64_t value) {
  if (value == static_cast<uint32_t>(value)) {
    mov(target.r32(), value);
  } else {
    mov(target.r64(), value);
  }
}

void Assembly::call_function(const void* function) {
  if (CodeSpace::reaches(function)) {
    call(asmjit::imm(function));
  } else {
    load_constant(rax, function);
    call(rax);
  }
}

// An immortal object's count has its top bit set, and the carry adds one to any other.
void Assembly::increment_count(const Gp& object) {
  cmp(dword_ptr(object), INT32_MIN);
  adc(dword_ptr(object), 0);
}

Assembly::Installed Assembly::install(CodeSpace& space) {
  if (errors_.any || holder_.flatten() || holder_.resolveUnresolvedLinks()) return {};
  size_t size = holder_.codeSize();
  std::span<uint8_t> pages = space.allocate(size);
  if (pages.empty()) return {};
  // Code that all started at page boundaries would compete for the same few cache sets.
  constexpr size_t kLine = 64;
  size_t lines = (pages.size() - size) / kLine + 1;
  uint8_t* start =
      pages.data() + reinterpret_cast<uintptr_t>(pages.data()) / pages.size() * 37 % lines * kLine;
  if (holder_.relocateToBase(reinterpret_cast<uint64_t>(start)) ||
      holder_.copyFlattenedData(start, size) || !CodeSpace::seal(pages)) {
    space.free(pages);
    return {};
  }
  return {pages, start, size};
}

}  // namespace ktjit::x64
