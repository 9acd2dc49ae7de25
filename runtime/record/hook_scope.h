// Whether a thread is inside a hook, in which case what it calls is only forwarded.
//
// A thread can leave a hook by longjmp or by an exception, and no destructor of ours then runs. So being inside is not
// a flag but the mark of a frame, and it counts only while that frame is on the stack.
#pragma once

#include <cerrno>
#include <utility>

#include "runtime/record/this_thread.h"

namespace gpuleak {

// Of the function that this is inlined into.
[[gnu::always_inline]] inline FrameMark mark_frame() {
  return {reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa()), reinterpret_cast<uintptr_t>(__builtin_return_address(0))};
}

// If the marked frame has gone, these tidy up after it and return false.
bool own_work_goes_on(uintptr_t current_cfa);
bool driver_call_goes_on(uintptr_t current_cfa);
void abandon_own_work();
void abandon_driver_call();

// A hook asks these before it marks its own frame.
[[gnu::always_inline]] inline bool is_in_own_work() {
  return this_thread.own_work.cfa != 0 && own_work_goes_on(mark_frame().cfa);
}
[[gnu::always_inline]] inline bool is_in_hook() {
  return is_in_own_work() || (this_thread.driver_call.cfa != 0 && driver_call_goes_on(mark_frame().cfa));
}

// Brackets work of our own, which the program must not notice.
class OwnWork {
 public:
  [[gnu::always_inline]] OwnWork()
      : saved_errno_(own_errno()), before_(std::exchange(this_thread.own_work, mark_frame())) {
    asm volatile("" : : : "memory");  // a signal handler must find the mark set
  }
  OwnWork(const OwnWork&) = delete;
  OwnWork& operator=(const OwnWork&) = delete;
  ~OwnWork() {
    asm volatile("" : : : "memory");
    this_thread.own_work = before_;
    *this_thread.errno_address = saved_errno_;
  }

 private:
  // Saves a call into libc.
  static int own_errno() {
    return *(this_thread.errno_address != nullptr ? this_thread.errno_address : this_thread.errno_address = &errno);
  }

  int saved_errno_;
  FrameMark before_;
};

}  // namespace gpuleak
