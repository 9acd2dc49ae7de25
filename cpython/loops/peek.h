// Reads objects that may have been freed.
//
// A frame's offset does not prove that its iterators are alive: an exception drops them one by one, and runs their
// finalisers, while the frame still points at the instruction that raised. So no pointer from a value stack is followed
// until the kernel has said that its page can be read. What is read may still be nonsense.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "cpython/objects.h"

namespace gpuleak::cpython {

// It remembers pages, so keep it only while the thread stays in one hook.
class Peek {
 public:
  // Zero if it cannot be read.
  template <class T = Object>
  T at(Object object, ptrdiff_t offset) {
    const uintptr_t address = reinterpret_cast<uintptr_t>(object) + offset;
    return address % alignof(T) == 0 && can_read(address) ? cpython::at<T>(object, offset) : T{};
  }

  bool has_text(const char* text, std::string_view expected) {
    for (size_t index = 0; index < expected.size(); ++index)
      if (at<char>(text, static_cast<ptrdiff_t>(index)) != expected[index]) return false;
    return at<char>(text, std::ssize(expected)) == '\0';
  }

  // An emulator may check the arguments in another order, and nothing is then read.
  static void try_out() { works_ = !is_readable(kPage / 2); }

 private:
  static constexpr uintptr_t kPage = 4096;

  // The kernel copies the set before it refuses the first argument, so this changes nothing. Unlike process_vm_readv,
  // every seccomp filter allows it.
  static bool is_readable(uintptr_t address) {
    return syscall(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(uint64_t)) != 0 && errno == EINVAL;
  }

  bool can_read(uintptr_t address) {
    const uintptr_t page = address / kPage;
    if (page == 0) return false;
    uintptr_t& known = pages_[page % pages_.size()];
    if (known != page && works_ && is_readable(page * kPage)) known = page;
    return known == page;
  }

  static inline std::atomic<bool> works_;
  std::array<uintptr_t, 31> pages_{};
};

}  // namespace gpuleak::cpython
