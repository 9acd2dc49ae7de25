// A lock for slow paths that no thread can strand: it can be held only with signals deferred, and its holder must not
// call the program, the loader or the allocator. Its owner sees to `fork`.
#pragma once

#include "support/signals.h"

namespace gpuleak {

// Zeroed memory is unlocked.
class Mutex {
  friend class Locked;
  static constexpr uint32_t kFree = 0, kHeld = 1, kContended = 2;

  std::atomic<uint32_t> state_{kFree};
};

class Locked {
 public:
  explicit Locked(Mutex& mutex) : state_(mutex.state_) {
    if (uint32_t expected = Mutex::kFree; state_.compare_exchange_strong(expected, Mutex::kHeld)) return;
    while (state_.exchange(Mutex::kContended) != Mutex::kFree)
      syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, Mutex::kContended, nullptr);
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() {
    if (state_.exchange(Mutex::kFree) == Mutex::kContended) syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
  }

 private:
  SignalsDeferred deferred_;
  std::atomic<uint32_t>& state_;
};

}  // namespace gpuleak
