// The conventions that all generated code follows, and an assembler that knows them.
//
// r15 holds the thread state and rbp the frame. rax, r11 and xmm15 are scratch within an
// instruction. A version preserves no other register, takes its function and its arguments in
// kArgumentRegisters and xmm0 on, and returns in rax or xmm0. It sets the carry flag if it has
// exited instead, and its frames are waiting for the interpreter.
#pragma once

#include <asmjit/x86.h>

#include <span>

#include "jit/x64/code_space.h"

namespace ktjit::x64 {

using asmjit::Label;
using namespace asmjit::x86;  // NOLINT(google-build-using-namespace)

inline constexpr Gpq kThread = r15;
inline constexpr Gpq kArgumentRegisters[] = {rdi, rsi, rdx, rcx, r8, r9, r10, rbx};
constexpr int kFloatArguments = 8;

class Assembly : public Assembler {
 public:
  Assembly();

  // What is emitted while this lives goes to the end of the code, out of the way of the hot path.
  class Cold {
   public:
    Cold(Assembly& assembly, Label start) : assembly_(assembly), was_cold_(assembly.is_cold_) {
      assembly.switch_to(true);
      assembly.bind(start);
    }
    ~Cold() { assembly_.switch_to(was_cold_); }
    Cold(const Cold&) = delete;
    Cold& operator=(const Cold&) = delete;

   private:
    Assembly& assembly_;
    bool was_cold_;
  };

  // A variable of the extension itself.
  static Mem variable(const void* address, uint32_t size = 8) {
    Mem memory = ptr(reinterpret_cast<uint64_t>(address), size);
    memory.setAddrType(Mem::AddrType::kRel);
    return memory;
  }
  void load_constant(const Gp& target, int64_t value);
  void load_constant(const Gp& target, const void* address) {
    load_constant(target, reinterpret_cast<int64_t>(address));
  }
  // May overwrite rax.
  void call_function(const void* function);
  void increment_count(const Gp& object);

  struct Installed {
    std::span<uint8_t> pages;
    uint8_t* start = nullptr;
    size_t size = 0;
  };
  // Gives no pages if the code could not be assembled or made executable.
  Installed install(CodeSpace& space);
  size_t offset_of(Label label) { return holder_.labelOffsetFromBase(label); }

  ~Assembly() override { holder_.detach(this); }
  Assembly(const Assembly&) = delete;
  Assembly& operator=(const Assembly&) = delete;

 private:
  struct Errors : asmjit::ErrorHandler {
    void handleError(asmjit::Error /*error*/, const char* /*message*/,
                     asmjit::BaseEmitter* /*origin*/) override {
      any = true;
    }
    bool any = false;
  };
  void switch_to(bool cold) {
    section(cold ? cold_ : holder_.textSection());
    is_cold_ = cold;
  }

  asmjit::CodeHolder holder_;
  asmjit::Section* cold_ = nullptr;
  Errors errors_;
  bool is_cold_ = false;
};

}  // namespace ktjit::x64
