#include "runtime/meters/memory_calls.h"

#include <bit>
#include <utility>

#include "support/system.h"

namespace gpuleak {
namespace {

std::atomic<uint64_t> counters_taken{1};

}  // namespace

void claim_call_counter() {
  this_thread_id();  // so that the thread's exit gives it back
  for (uint64_t taken = counters_taken;
       taken != UINT64_MAX && this_thread.exit_rounds == 0 && this_thread.call_counter == 0;)
    if (counters_taken.compare_exchange_weak(taken, taken | (taken + 1)))
      this_thread.call_counter = std::countr_one(taken);
}

void release_call_counter() {
  if (this_thread.call_counter != 0) counters_taken &= ~(uint64_t{1} << std::exchange(this_thread.call_counter, 0));
}

bool wait_for_memory_calls() {
  constexpr uint64_t kPatience = 10'000'000;
  for (const CallCounter& counter : call_counters) {
    const uint32_t begun = counter.begun;
    if (!wait_until(kPatience, [&] { return static_cast<int32_t>(counter.ended - begun) >= 0; })) return false;
  }
  return true;
}

void forget_memory_calls_after_fork() {
  for (CallCounter& counter : call_counters) counter.ended = counter.begun.load();
}

}  // namespace gpuleak
