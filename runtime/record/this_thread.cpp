#include "runtime/record/this_thread.h"

#include <pthread.h>

#include <atomic>
#include <bit>
#include <climits>
#include <utility>

#include "runtime/record/recorder.h"

namespace gpuleak {

constinit thread_local ThreadState this_thread{};

namespace {

std::atomic<uint32_t> last_id;
pthread_once_t key_once = PTHREAD_ONCE_INIT;
pthread_key_t exit_key;
bool have_key;
std::atomic<uint64_t> lanes_taken{uint64_t{1} << kSharedLane};

// A key's destructor sees pthread_exit and cancellation too, with no frame of ours on the thread's stack. It waits
// for the last round, because the program's own destructors may still release things.
void on_thread_exit(void* value) {
  const OwnWork own_work;
  if (this_thread.lane != kSharedLane) lanes_taken &= ~(uint64_t{1} << std::exchange(this_thread.lane, kSharedLane));
  if (++this_thread.exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
    pthread_setspecific(exit_key, value);
  } else if (has_trace()) {
    record({.handle = pthread_self(), .op = Op::thread_exit, .resource = Resource::thread});
  }
}

}  // namespace

uint32_t new_thread_id() { return last_id.fetch_add(1, std::memory_order_relaxed) + 1; }

void claim_lane() {
  this_thread_id();
  for (uint64_t taken = lanes_taken;
       taken != UINT64_MAX && this_thread.exit_rounds == 0 && this_thread.lane == kSharedLane;)
    if (lanes_taken.compare_exchange_weak(taken, taken | (taken + 1))) this_thread.lane = std::countr_one(taken);
}

uint32_t enrol_this_thread(uint32_t id) {
  pthread_once(&key_once, [] { have_key = pthread_key_create(&exit_key, on_thread_exit) == 0; });
  if (have_key) pthread_setspecific(exit_key, &this_thread);
  return this_thread.id = id;
}

}  // namespace gpuleak
