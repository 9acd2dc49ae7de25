#include "runtime/record/this_thread.h"

#include <pthread.h>

#include <atomic>
#include <climits>

#include "runtime/meters/memory_calls.h"
#include "runtime/record/recorder.h"
#include "runtime/stacks/interpreter.h"

namespace gpuleak {

constinit thread_local ThreadState this_thread{};

namespace {

std::atomic<uint32_t> last_id;
pthread_key_t exit_key;
bool have_key;

// A key's destructor sees pthread_exit and cancellation too, with no frame of ours on the thread's stack. It waits
// for the last round, because the program's own destructors may still release things.
void on_thread_exit(void* value) {
  if (this_thread.is_ours) return;
  abandon_own_work();
  abandon_driver_call();
  const OwnWork own_work;
  release_call_counter();
  if (++this_thread.exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
    pthread_setspecific(exit_key, value);
  } else if (has_trace()) {
    if (const Interpreter* language = interpreter) language->settle_loops(false);
    record({.handle = pthread_self(), .op = Op::thread_exit, .resource = Resource::thread});
  }
}

}  // namespace

void prepare_for_threads() { have_key = pthread_key_create(&exit_key, on_thread_exit) == 0; }

uint32_t new_thread_id() { return last_id.fetch_add(1, std::memory_order_relaxed) + 1; }

uint32_t enrol_this_thread(uint32_t id) {
  this_thread.id = id;
  if (have_key) pthread_setspecific(exit_key, &this_thread);
  return id;
}

}  // namespace gpuleak
