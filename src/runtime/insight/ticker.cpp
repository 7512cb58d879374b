#include "runtime/insight/ticker.h"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>

// The kernel wants the address of a return from the handler. Unwinders know one by these bytes,
// and look for a function at the byte before them.
extern "C" __attribute__((visibility("hidden"))) void ktjit_return_from_signal();
asm(R"(
  .pushsection .text
  nop
  .globl ktjit_return_from_signal
  .hidden ktjit_return_from_signal
ktjit_return_from_signal:
  movq $15, %rax
  syscall
  .popsection
)");

namespace ktjit::runtime::ticker {
namespace {

// glibc cancels threads with it, and its handler ignores those that come from timers.
constexpr int kSignal = __SIGRTMIN;

// `sigaction` refuses that signal, so this is the kernel's own structure.
struct Action {
  static constexpr unsigned long kHasRestorer = 0x04000000;

  void (*handler)(int, siginfo_t*, void*);
  unsigned long flags;
  void (*restorer)();
  uint64_t mask;
};

class Timer {
 public:
  Timer() = default;
  ~Timer() { stop(); }
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  void start() {
    if (process_ == getpid()) return;
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kSignal;
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &id_)) return;
    process_ = getpid();
    constexpr timespec kPeriod{0, std::chrono::nanoseconds(kTick).count()};
    constexpr itimerspec kSchedule{kPeriod, kPeriod};
    timer_settime(id_, 0, &kSchedule, nullptr);
  }

  void stop() {
    if (process_ == getpid()) timer_delete(id_);
    process_ = 0;
  }

 private:
  timer_t id_{};
  pid_t process_ = 0;  // in a forked child, the id may name a timer of the program's
};

thread_local Timer timer;
std::atomic<Listener> listening = nullptr;
Action displaced{};

void on_signal(int number, siginfo_t* info, void* context) {
  if (info->si_code != SI_TIMER) {
    if (displaced.flags & SA_SIGINFO) displaced.handler(number, info, context);
    return;
  }
  int error = errno;
  if (Listener listener = listening) {
    const greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    listener({static_cast<uintptr_t>(registers[REG_RIP]),
              reinterpret_cast<const uintptr_t*>(registers[REG_RSP]),
              reinterpret_cast<const uintptr_t*>(registers[REG_RBP])},
             1 + info->si_overrun);
  }
  errno = error;
}

}  // namespace

void start(Listener listener) {
  Action ours{on_signal, SA_SIGINFO | SA_RESTART | SA_ONSTACK | Action::kHasRestorer,
              ktjit_return_from_signal, 0};
  Action before{};
  if (syscall(SYS_rt_sigaction, kSignal, &ours, &before, sizeof ours.mask)) return;
  if (before.handler != on_signal) displaced = before;
  listening = listener;
  follow_this_thread();
}

void stop() {
  listening = nullptr;
  timer.stop();
}

void follow_this_thread() {
  if (listening) timer.start();
}

}  // namespace ktjit::runtime::ticker
