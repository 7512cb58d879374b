// The memory of the code space, with one unwinding rule for all of it, so that debuggers and
// `backtrace` pass through compiled code. It is part of the extension's own tables: nothing is
// registered at run time.
//
// Every version keeps a frame pointer. The rule also says that the callee-saved registers lie where
// the `enter` stub pushes them. That is false for a version, but no caller of a version has
// anything in them, and the outermost frame in the region is always that stub's.
#include "jit/x64/code_space.h"

static_assert(ktjit::x64::CodeSpace::kCapacity == 64 << 20);
static_assert(ktjit::x64::CodeSpace::kPageSize == 4096);

asm(R"(
  .pushsection .bss.ktjit_compiled_code, "aw", @nobits
  .balign 4096
  .globl ktjit_compiled_code
  .hidden ktjit_compiled_code
ktjit_compiled_code:
  .cfi_startproc
  .cfi_def_cfa %rbp, 16
  .cfi_offset %rbp, -16
  .cfi_offset %rbx, -24
  .cfi_offset %r12, -32
  .cfi_offset %r13, -40
  .cfi_offset %r14, -48
  .cfi_offset %r15, -56
  .skip 64 << 20
  .cfi_endproc
  .size ktjit_compiled_code, . - ktjit_compiled_code
  .popsection
)");
