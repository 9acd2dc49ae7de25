#pragma once

#include <cerrno>
#include <csignal>

#include "support/system.h"

namespace gpuleak {

// While it lasts, no handler of the program's can park this thread, jump out of it or call a hook, and the thread
// cannot be cancelled. Faults still arrive, since blocking one kills the process.
class SignalsDeferred {
 public:
  SignalsDeferred() {
    const uint64_t all = ~(bit(SIGSEGV) | bit(SIGBUS) | bit(SIGILL) | bit(SIGFPE) | bit(SIGTRAP) | bit(SIGSYS));
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before_, sizeof all);
  }
  SignalsDeferred(const SignalsDeferred&) = delete;
  SignalsDeferred& operator=(const SignalsDeferred&) = delete;
  ~SignalsDeferred() { syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before_, nullptr, sizeof before_); }

  // Takes back the signal that a failed write of ours has just raised.
  static void withdraw_for(int error) {
    const uint64_t raised = error == EPIPE ? bit(SIGPIPE) : error == EFBIG ? bit(SIGXFSZ) : 0;
    const timespec at_once{};
    if (raised != 0) syscall(SYS_rt_sigtimedwait, &raised, nullptr, &at_once, sizeof raised);
  }

 private:
  static constexpr uint64_t bit(int signal) { return uint64_t{1} << (signal - 1); }

  uint64_t before_;
};

}  // namespace gpuleak
