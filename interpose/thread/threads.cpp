// Threads, by both of libc's interfaces: thrd_create does not go through pthread_create.
#include <pthread.h>
#include <threads.h>

#include <bit>
#include <cstring>

#include "interpose/hook/call.h"
#include "runtime/record/this_thread.h"
#include "runtime/support/mutex.h"

#define GPULEAK_REAL(function) constinit Borrowed<decltype(&::function)> real_##function(#function)

namespace gpuleak {
namespace {

GPULEAK_REAL(pthread_create);
GPULEAK_REAL(pthread_join);
GPULEAK_REAL(pthread_tryjoin_np);
GPULEAK_REAL(pthread_timedjoin_np);
// Spelled out, since glibc's headers have it only from 2.31.
constinit Borrowed<int (*)(pthread_t, void**, clockid_t, const timespec*)> real_pthread_clockjoin_np(
    "pthread_clockjoin_np");
GPULEAK_REAL(pthread_detach);
GPULEAK_REAL(pthread_setname_np);
GPULEAK_REAL(thrd_create);
GPULEAK_REAL(thrd_join);
GPULEAK_REAL(thrd_detach);

// Finding a function takes a lock of the loader's, which a forked child may have inherited locked.
[[gnu::constructor]] void find_functions_early() {
  real_pthread_create.get();
  real_pthread_join.get();
  real_pthread_detach.get();
  real_pthread_setname_np.get();
}

// What a new thread needs from its parent. These come from a pool, because the heap is the program's.
struct Handover {
  void* routine;
  void* argument;
  size_t stack_size;
  uint32_t id;
  Mutex announced;  // the parent holds it until the start is in the trace, so that the thread's events come after
  std::atomic<bool> taken;
};
std::array<Handover, 8192> handovers;

Handover* take_handover() {
  for (Handover& handover : handovers)
    if (!handover.taken.load(std::memory_order_relaxed) && !handover.taken.exchange(true)) return &handover;
  return nullptr;
}

// glibc keeps a thread's descriptor near the top of its stack.
void set_stack_bounds(size_t size) {
  const uintptr_t top = pthread_self() / 8 * 8, low = top - size + stack_above_descriptor(size);
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (size == 0 || here < low || here >= top) return;
  this_thread.stack_low = low;
  this_thread.stack_high = top;
}

size_t stack_size_of(const pthread_attr_t* attributes) {
  size_t size = 0;
  pthread_attr_t defaults;
  if (attributes == nullptr) pthread_attr_init(&defaults);
  pthread_attr_getstacksize(attributes != nullptr ? attributes : &defaults, &size);
  return size;
}

template <class Result>
Result start_thread(void* address) {
  auto& handover = *static_cast<Handover*>(address);
  const auto routine = reinterpret_cast<Result (*)(void*)>(handover.routine);
  void* argument = handover.argument;
  {
    const OwnWork own_work;
    const Locked wait(handover.announced);
    enrol_this_thread(handover.id);
    set_stack_bounds(handover.stack_size);
  }
  handover.taken = false;
  return routine(argument);
}

// The driver's own threads, started inside a hooked call, belong to whatever that call made.
template <class Result, class Create>
int create(const char* name, const void* real, const pthread_t* thread, const pthread_attr_t* attributes,
           Result (*routine)(void*), void* argument, Create create_with) {
  Handover* handover = !this_thread.busy && is_recording() ? take_handover() : nullptr;
  if (handover == nullptr) return create_with(routine, argument);
  int state = PTHREAD_CREATE_JOINABLE;
  if (attributes != nullptr) pthread_attr_getdetachstate(attributes, &state);
  Event event{.detail = state == PTHREAD_CREATE_JOINABLE, .op = Op::acquire, .resource = Resource::thread};
  {
    const OwnWork own_work;
    this_thread_id();
    event.stack = capture_stack(name, real);
  }
  handover->routine = reinterpret_cast<void*>(routine);
  handover->argument = argument;
  handover->stack_size = stack_size_of(attributes);
  event.other = handover->id = new_thread_id();
  const Locked announcing(handover->announced);
  const int result = create_with(start_thread<Result>, handover);
  const OwnWork own_work;
  if (result == 0) {
    event.handle = *thread;
    record(event);
  } else {
    handover->taken = false;
  }
  return result;
}

// A join is a cancellation point, so nothing of ours is held across it.
template <class Function, class... Arguments>
int let_go(Borrowed<Function>& real, pthread_t thread, Arguments... arguments) {
  const uint32_t began = has_trace() ? events_written() : 0;
  const int result = real.get()(thread, arguments...);
  const OwnWork own_work;
  if (result == 0 && has_trace())
    record({.handle = thread, .detail = began, .op = Op::release, .resource = Resource::thread});
  return result;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                   void* argument) noexcept {
  const auto real = real_pthread_create.get();
  return create("pthread_create", reinterpret_cast<void*>(real), thread, attributes, routine, argument,
                [&](auto start, void* with) { return real(thread, attributes, start, with); });
}

int thrd_create(thrd_t* thread, thrd_start_t routine, void* argument) {
  const auto real = real_thrd_create.get();
  return create("thrd_create", reinterpret_cast<void*>(real), thread, nullptr, routine, argument,
                [&](auto start, void* with) { return real(thread, start, with); });
}

int pthread_join(pthread_t thread, void** result) { return let_go(real_pthread_join, thread, result); }
int pthread_tryjoin_np(pthread_t thread, void** result) noexcept {
  return let_go(real_pthread_tryjoin_np, thread, result);
}
int pthread_timedjoin_np(pthread_t thread, void** result, const timespec* deadline) {
  return let_go(real_pthread_timedjoin_np, thread, result, deadline);
}
int pthread_clockjoin_np(pthread_t thread, void** result, clockid_t clock, const timespec* deadline) {
  return let_go(real_pthread_clockjoin_np, thread, result, clock, deadline);
}
int pthread_detach(pthread_t thread) noexcept { return let_go(real_pthread_detach, thread); }
int thrd_join(thrd_t thread, int* result) { return let_go(real_thrd_join, thread, result); }
int thrd_detach(thrd_t thread) { return let_go(real_thrd_detach, thread); }

int pthread_setname_np(pthread_t thread, const char* name) noexcept {
  const int result = real_pthread_setname_np.get()(thread, name);
  const OwnWork own_work;
  if (result == 0 && has_trace()) {
    std::array<uint64_t, 2> letters{};
    std::memcpy(letters.data(), name, strnlen(name, sizeof letters - 1));
    record({.handle = thread == pthread_self() ? 0 : thread,
            .other = letters[0],
            .bytes = letters[1],
            .op = Op::thread_name,
            .resource = Resource::thread});
  }
  return result;
}
}
#pragma GCC visibility pop

}  // namespace gpuleak
