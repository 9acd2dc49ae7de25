// System calls made directly: glibc's wrappers are cancellation points, and another preload may have replaced them.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdint>
#include <ctime>
#include <string_view>

namespace gpuleak {

using Path = std::array<char, PATH_MAX>;

inline uint64_t clock_ns(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

// Open only for the length of one operation, so that the program never meets a descriptor of ours.
class Descriptor {
 public:
  Descriptor(const char* path, int flags) : fd_(syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600)) {}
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
