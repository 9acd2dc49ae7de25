// What the recorder keeps for each thread. It is small because static TLS comes out of the thread's stack, and it has
// no destructor because registering one takes the loader's lock.
#pragma once

#include <cerrno>
#include <cstdint>

namespace gpuleak {

// A thread that has a lane to itself can count in it without a locked instruction. The others share one.
inline constexpr uint8_t kLanes = 64, kSharedLane = 0;

struct ThreadState {
  uint32_t id;  // ours, because pthread_t values are reused
  uint32_t work;
  uint64_t next_pulse, coarse_tick;
  uint32_t acquires_in_tick;
  int* errno_address;
  uintptr_t stack_low, stack_high;
  uint64_t kinds_called;  // a bit for each of a hash of the CUDA calls
  bool used_cuda, used_context, used_gl;
  bool is_capturing;  // a CUDA graph
  bool in_own_work;
  uint8_t exit_rounds, lane;
  bool busy;  // inside a hook: whatever the driver or we call from here is only forwarded
};

extern constinit thread_local ThreadState this_thread;

// Ids rise in the order in which threads are started or first seen.
uint32_t new_thread_id();

// Gives this thread its id, and arranges for its exit to be recorded.
uint32_t enrol_this_thread(uint32_t id);

// Takes a free lane until the thread ends, if there is one.
void claim_lane();

inline uint32_t this_thread_id() { return this_thread.id != 0 ? this_thread.id : enrol_this_thread(new_thread_id()); }

// Brackets work of our own, which the program must not notice.
class OwnWork {
 public:
  OwnWork() : saved_errno_(own_errno()), was_busy_(this_thread.busy), was_own_(this_thread.in_own_work) {
    this_thread.busy = this_thread.in_own_work = true;
  }
  OwnWork(const OwnWork&) = delete;
  OwnWork& operator=(const OwnWork&) = delete;
  ~OwnWork() {
    this_thread.busy = was_busy_;
    this_thread.in_own_work = was_own_;
    *this_thread.errno_address = saved_errno_;
  }

 private:
  // Saves a call into libc.
  static int own_errno() {
    return *(this_thread.errno_address != nullptr ? this_thread.errno_address : this_thread.errno_address = &errno);
  }

  int saved_errno_;
  bool was_busy_, was_own_;
};

}  // namespace gpuleak
