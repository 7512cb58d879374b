#include "jit/x64/stubs.h"

#include <ranges>
#include <vector>

#include "cpython/interpreter/frame.h"
#include "cpython/layout.h"
#include "cpython/memory/memory.h"
#include "cpython/objects/sequences.h"
#include "jit/x64/assembly.h"

namespace ktjit::x64 {

PyObject* arguments[cpython::kMaxParameters + 1];
constinit thread_local uintptr_t stack_floor = UINTPTR_MAX;
int32_t forced_exit_countdown = 1;

namespace {

using cpython::BoxPool;
using cpython::found;
using cpython::layout;

constexpr int kOneDigit = 8;  // the tag of a positive int with one digit
constexpr int kNegative = 2;

template <class Function>
const void* address(Function* function) {
  return reinterpret_cast<const void*>(function);
}

static_assert(kArgumentsInRegisters + 1 == std::size(kArgumentRegisters));

class StubWriter {
 public:
  explicit StubWriter(const Services& services) : services_(services) {}

  std::optional<Stubs> run(CodeSpace& space) {
    Stubs stubs{};
    const void* enter = nullptr;
    const void* enter_frame = nullptr;
    define("enter", enter, &StubWriter::enter, true);
    define("enter_frame", enter_frame, &StubWriter::enter, false);
    define("uncompiled", stubs.uncompiled, &StubWriter::uncompiled);
    define("exit", stubs.exit, &StubWriter::exit);
    define("box_int", stubs.box_int, &StubWriter::box_int);
    define("box_float", stubs.box_float, &StubWriter::box_float);
    define("unbox_wide", stubs.unbox_wide, &StubWriter::unbox_wide);
    define("replace_int", stubs.replace_int, &StubWriter::replace_int);
    define("release", stubs.release[0], &StubWriter::release, address(cpython::release_and_report),
           false);
    define("release", stubs.release[1], &StubWriter::release, address(cpython::release_and_report),
           true);
    define("drop", stubs.drop, &StubWriter::release, address(cpython::release_now), true);
    define("increment", stubs.increment, &StubWriter::tail_call, address(Py_IncRef), true);
    define("grow_list", stubs.grow_list, &StubWriter::tail_call, address(cpython::grow_list), true);
    define("push_frame", stubs.push_frame, &StubWriter::push_frame);
    define("pop_frame", stubs.pop_frame, &StubWriter::pop_frame);
    Assembly::Installed code = a.install(space);
    if (!code.start) return std::nullopt;
    for (const Stub& stub : written_) {
      std::span<const uint8_t> bytes(code.start + a.offset_of(stub.start),
                                     code.start + a.offset_of(stub.end));
      *stub.field = stubs.all.emplace_back(stub.name, bytes).second.data();
    }
    stubs.enter = reinterpret_cast<decltype(stubs.enter)>(const_cast<void*>(enter));
    stubs.enter_frame =
        reinterpret_cast<decltype(stubs.enter_frame)>(const_cast<void*>(enter_frame));
    stubs.finish_exit = address(services_.finish_exit);
    return stubs;
  }

 private:
  struct Stub {
    const char* name;
    const void** field;
    Label start, end;
  };

  template <class... Args>
  void define(const char* name, const void*& field, void (StubWriter::*write)(Args...),
              Args... args) {
    a.align(asmjit::AlignMode::kCode, 16);
    Stub stub{name, &field, a.newLabel(), a.newLabel()};
    a.bind(stub.start);
    (this->*write)(args...);
    a.bind(stub.end);
    written_.push_back(stub);
  }

  // Calls `function(rax, r11)` or `function(xmm15)`, and preserves the allocatable registers.
  void call_preserving(const void* function, bool floats) {
    constexpr Gpq kClobbered[] = {rcx, rdx, rsi, rdi, r8, r9, r10};
    constexpr int kFloats = 15;
    a.push(rbp);
    a.mov(rbp, rsp);
    for (const Gpq& saved : kClobbered) a.push(saved);
    if (floats) a.sub(rsp, kFloats * 8);
    a.and_(rsp, -16);
    for (int i = 0; floats && i < kFloats; i++) a.movsd(ptr(rsp, i * 8), xmm(i));
    a.mov(rdi, rax);
    a.mov(rsi, r11);
    if (floats) a.movaps(xmm0, xmm15);
    a.call_function(function);
    for (int i = 0; floats && i < kFloats; i++) a.movsd(xmm(i), ptr(rsp, i * 8));
    a.lea(rsp, ptr(rbp, -8 * static_cast<int>(std::size(kClobbered))));
    for (const Gpq& saved : kClobbered | std::views::reverse) a.pop(saved);
    a.pop(rbp);
  }

  void tail_call(const void* function, bool floats) {
    call_preserving(function, floats);
    a.ret();
  }

  // The unwinding rule in code_region.cpp describes this frame.
  void enter(bool has_arguments) {
    constexpr Gpq kPreserved[] = {rbx, r12, r13, r14, r15};
    a.push(rbp);
    a.mov(rbp, rsp);
    for (const Gpq& saved : kPreserved) a.push(saved);
    a.push(rax);
    a.mov(kThread, rdi);
    a.mov(rax, rsi);
    a.mov(rdi, rdx);
    if (has_arguments) a.mov(r11, rcx);
    for (int i = 0; has_arguments && i < kArgumentsInRegisters; i++)
      a.mov(kArgumentRegisters[i + 1], ptr(r11, 8 * i));
    a.call(rax);
    a.mov(ecx, Outcome::kExited);
    a.cmovc(rax, rcx);
    a.pop(rcx);
    for (const Gpq& saved : kPreserved | std::views::reverse) a.pop(saved);
    a.pop(rbp);
    a.ret();
  }

  void uncompiled() {
    a.push(rbp);
    a.mov(rbp, rsp);
    a.lea(r11, Assembly::variable(arguments));
    for (int i = 0; const Gpq& source : kArgumentRegisters) a.mov(ptr(r11, 8 * i++), source);
    a.mov(rdi, kThread);
    a.call_function(address(services_.call_uncompiled));
    a.pop(rbp);
    a.clc();
    a.ret();
  }

  void exit() {
    constexpr int kSize = sizeof(jit::Registers) + 8;
    Label leave = a.newLabel();
    a.sub(rsp, kSize);
    for (int i = 0; i < 16; i++) {
      a.mov(ptr(rsp, i * 8), gpq(i));
      a.movsd(ptr(rsp, (16 + i) * 8), xmm(i));
    }
    a.mov(rdi, rsp);
    a.mov(rsi, r11);
    a.mov(edx, dword_ptr(rsp, kSize));
    a.call_function(address(services_.on_exit));
    a.test(rax, rax);
    a.jz(leave);
    for (int i = 0; i < 16; i++) {
      if (gpq(i) != rax && gpq(i) != rsp) a.mov(gpq(i), ptr(rsp, i * 8));
      a.movsd(xmm(i), ptr(rsp, (16 + i) * 8));
    }
    a.add(rsp, kSize + 8);
    a.jmp(rax);
    a.bind(leave);
    a.leave();
    a.stc();
    a.ret();
  }

  // Leaves a box in `target`, which is not r11.
  void take_box(BoxPool& pool, const Gpq& target, Label empty) {
    a.mov(r11d, Assembly::variable(&pool.count, 4));
    a.sub(r11d, 1);
    a.jb(empty);
    a.mov(Assembly::variable(&pool.count, 4), r11d);
    a.lea(target, Assembly::variable(pool.boxes));
    a.mov(target, ptr(target, r11, 3));
  }

  void box_float() {
    Label slow = a.newLabel();
    take_box(cpython::float_pool, rax, slow);
    a.movsd(ptr(rax, layout.float_value), xmm15);
    a.ret();
    a.bind(slow);
    tail_call(address(cpython::box_float), true);
  }

  // For an int that is not cached.
  void box_int() {
    Label slow = a.newLabel();
    Label empty = a.newLabel();
    a.bind(box_int_);
    a.lea(r11, ptr(rax, (1 << cpython::kDigitBits) - 1));
    a.cmp(r11, INT32_MAX - 1);
    a.ja(slow);
    a.push(rcx);
    take_box(cpython::int_pool, rcx, empty);
    a.mov(r11, rax);
    a.sar(r11, 63);
    a.xor_(eax, r11d);
    a.sub(eax, r11d);
    a.mov(dword_ptr(rcx, layout.int_digits), eax);
    a.and_(r11d, kNegative);
    a.or_(r11d, kOneDigit);
    a.mov(ptr(rcx, layout.int_tag), r11);
    a.mov(rax, rcx);
    a.pop(rcx);
    a.ret();
    a.bind(empty);
    a.pop(rcx);
    a.bind(slow);
    tail_call(address(cpython::box_int), true);
  }

  // An int of two or three digits, into rax.
  void unbox_wide() {
    Label two = a.newLabel();
    Label done = a.newLabel();
    Label too_wide = a.newLabel();
    a.xor_(r11d, r11d);
    a.cmp(qword_ptr(rax, layout.int_tag), 3 * kOneDigit);
    a.jb(two);
    a.cmp(qword_ptr(rax, layout.int_tag), 4 * kOneDigit);
    a.jae(too_wide);
    a.mov(r11d, dword_ptr(rax, layout.int_digits + 8));
    a.cmp(r11d, 1 << (63 - 2 * cpython::kDigitBits));
    a.jae(too_wide);
    a.shl(r11, cpython::kDigitBits);
    a.bind(two);
    a.push(rcx);
    a.mov(ecx, dword_ptr(rax, layout.int_digits + 4));
    a.or_(r11, rcx);
    a.shl(r11, cpython::kDigitBits);
    a.mov(ecx, dword_ptr(rax, layout.int_digits));
    a.or_(r11, rcx);
    a.pop(rcx);
    a.test(byte_ptr(rax, layout.int_tag), kNegative);
    a.mov(rax, r11);
    a.jz(done);
    a.neg(rax);
    a.bind(done);
    a.clc();
    a.ret();
    a.bind(too_wide);
    a.stc();
    a.ret();
  }

  void replace_int() {
    Label slow = a.newLabel();
    Label shared = a.newLabel();
    Label immortal = a.newLabel();
    if (!found.total_references) {
      a.cmp(rax, found.small_int_high);
      a.jle(slow);
      a.cmp(rax, 1 << cpython::kDigitBits);
      a.jge(slow);
      a.push(r11);
      a.mov(r11, ptr(r11));
      a.cmp(dword_ptr(r11), 1);
      a.jne(shared);
      a.mov(qword_ptr(r11, layout.int_tag), kOneDigit);
      a.mov(dword_ptr(r11, layout.int_digits), eax);
      a.mov(rax, r11);
      a.pop(r11);
      a.ret();
      a.bind(shared);
      a.jl(immortal);
      a.dec(dword_ptr(r11));
      a.bind(immortal);
      a.call(box_int_);
      a.pop(r11);
      a.mov(ptr(r11), rax);
      a.ret();
    }
    a.bind(slow);
    a.xchg(rax, r11);
    tail_call(address(cpython::replace_int), true);
  }

  // Puts the object in rax into the pool and returns false, if there is room.
  void keep_box(BoxPool& pool, Label full) {
    a.mov(r11d, Assembly::variable(&pool.count, 4));
    a.cmp(r11d, BoxPool::kCapacity);
    a.jae(full);
    a.inc(Assembly::variable(&pool.count, 4));
    a.push(rcx);
    a.lea(rcx, Assembly::variable(pool.boxes));
    a.mov(ptr(rcx, r11, 3), rax);
    a.pop(rcx);
    a.xor_(eax, eax);
    a.ret();
  }

  void release(const void* function, bool floats) {
    Label not_float = a.newLabel();
    Label slow = a.newLabel();
    if (!found.total_references) {
      a.load_constant(r11, &PyFloat_Type);
      a.cmp(ptr(rax, layout.type), r11);
      a.jne(not_float);
      keep_box(cpython::float_pool, slow);
      a.bind(not_float);
      a.load_constant(r11, &PyLong_Type);
      a.cmp(ptr(rax, layout.type), r11);
      a.jne(slow);
      a.cmp(qword_ptr(rax, layout.int_tag), 2 * kOneDigit);
      a.jae(slow);
      keep_box(cpython::int_pool, slow);
    }
    a.bind(slow);
    tail_call(function, floats);
  }

  // The frame owns its code. Compiled code keeps the function alive for it.
  void push_frame() {
    const auto& frame = layout.frame;
    Label retry = a.newLabel();
    Label full = a.newLabel();
    a.push(rcx);
    a.push(rdx);
    a.bind(retry);
    a.mov(rcx, ptr(kThread, layout.thread.stack_top));
    a.mov(edx, dword_ptr(r11, layout.code.frame_size));
    a.lea(rdx, ptr(rcx, rdx, 3));
    a.cmp(rdx, ptr(kThread, layout.thread.stack_limit));
    a.jae(full);
    a.mov(ptr(kThread, layout.thread.stack_top), rdx);
    a.inc(dword_ptr(r11));
    count_total(1);
    a.mov(ptr(rcx, frame.code), r11);
    a.mov(ptr(rcx, frame.function), rax);
    a.add(r11, layout.code.instructions);
    a.mov(ptr(rcx, frame.position), r11);
    a.mov(rdx, ptr(rax, layout.function.globals));
    a.mov(ptr(rcx, frame.globals), rdx);
    a.mov(rdx, ptr(rax, layout.function.builtins));
    a.mov(ptr(rcx, frame.builtins), rdx);
    a.mov(qword_ptr(rcx, frame.locals), 0);
    a.mov(qword_ptr(rcx, frame.object), 0);
    a.mov(dword_ptr(rcx, frame.flags), 0);
    a.mov(rdx, ptr(kThread, layout.thread.frame));
    a.mov(ptr(rcx, frame.previous), rdx);
    a.mov(ptr(kThread, layout.thread.frame), rcx);
    a.dec(dword_ptr(kThread, layout.thread.recursion));
    a.pop(rdx);
    a.pop(rcx);
    a.ret();
    a.bind(full);
    a.push(rax);
    a.push(r11);
    a.mov(r11d, dword_ptr(r11, layout.code.frame_size));
    a.mov(rax, kThread);
    call_preserving(address(cpython::grow_frame_stack), true);
    a.pop(r11);
    a.pop(rax);
    a.jmp(retry);
  }

  // The function still owns the code too, or the version would have been invalidated.
  void pop_frame() {
    Label chunk_start = a.newLabel();
    a.mov(r11, ptr(kThread, layout.thread.frame));
    a.mov(rax, ptr(r11, layout.frame.previous));
    a.mov(ptr(kThread, layout.thread.frame), rax);
    if (layout.thread.profiled) {
      Label unprofiled = a.newLabel();
      a.cmp(r11, ptr(kThread, layout.thread.profiled));
      a.short_().jne(unprofiled);
      a.mov(ptr(kThread, layout.thread.profiled), rax);
      a.inc(qword_ptr(kThread, layout.thread.profiled_count));
      a.bind(unprofiled);
    }
    a.inc(dword_ptr(kThread, layout.thread.recursion));
    a.mov(rax, ptr(r11, layout.frame.code));
    a.dec(dword_ptr(rax));
    count_total(-1);
    a.lea(rax, ptr(r11, -layout.thread.chunk_data));
    a.cmp(rax, ptr(kThread, layout.thread.stack_chunk));
    a.je(chunk_start);
    a.mov(ptr(kThread, layout.thread.stack_top), r11);
    a.ret();
    a.bind(chunk_start);
    a.mov(rax, kThread);
    tail_call(address(cpython::shrink_frame_stack), true);
  }

  void count_total(int change) {
    if (!found.total_references) return;
    a.push(rax);
    a.load_constant(rax, found.total_references);
    a.add(qword_ptr(rax), change);
    a.pop(rax);
  }

  const Services& services_;
  Assembly a;
  Label box_int_ = a.newLabel();
  std::vector<Stub> written_;
};

}  // namespace

std::optional<Stubs> make_stubs(CodeSpace& space, const Services& services) {
  try {
    return StubWriter(services).run(space);
  } catch (const std::bad_alloc&) {
    return std::nullopt;
  }
}

}  // namespace ktjit::x64
