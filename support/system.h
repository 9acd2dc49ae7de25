// System calls made directly: glibc's wrappers are cancellation points, and another preload may have replaced them.
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdint>
#include <ctime>
#include <string_view>

namespace gpuleak {

using Path = std::array<char, PATH_MAX>;

inline uint64_t clock_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

inline timespec as_timespec(uint64_t nanoseconds) {
  return {static_cast<time_t>(nanoseconds / 1'000'000'000), static_cast<long>(nanoseconds % 1'000'000'000)};
}

inline void sleep_ns(uint64_t length) {
  const timespec time = as_timespec(length);
  syscall(SYS_nanosleep, &time, nullptr);
}

// Sleeps until `is_done()`, and gives up after about `patience`. It counts sleeps, since the program may run under a
// faked clock.
template <class Condition>
bool wait_until(uint64_t patience, Condition is_done) {
  constexpr uint64_t kNap = 100'000;
  for (uint64_t waited = 0; !is_done(); waited += kNap) {
    if (waited >= patience) return false;
    sleep_ns(kNap);
  }
  return true;
}

// Futexes that work between processes.
inline void wait_for_change(std::atomic<uint32_t>& word, uint32_t value, uint64_t longest) {
  const timespec time = as_timespec(longest);
  syscall(SYS_futex, &word, FUTEX_WAIT, value, &time);
}
inline void wake_all(std::atomic<uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX); }

class Descriptor {
 public:
  Descriptor(const char* path, int flags) : fd_(syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600)) {}
  explicit Descriptor(long fd) : fd_(fd) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd_ >= 0) syscall(SYS_close, fd_);
  }

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }

  size_t read(char* buffer, size_t size) const {
    const long got = syscall(SYS_read, fd_, buffer, size);
    return got > 0 ? got : 0;
  }

 private:
  int fd_;
};

}  // namespace gpuleak
