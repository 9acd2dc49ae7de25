// Which calls that change device memory are under way. A reading that one of them overlaps can be set against the
// ledger only once that call's event is in the trace.
#pragma once

#include <array>
#include <atomic>

#include "runtime/record/this_thread.h"

namespace gpuleak {

// A thread that has a counter to itself needs no locked instruction. The others share the first.
struct alignas(64) CallCounter {
  std::atomic<uint32_t> begun, ended;
};
inline std::array<CallCounter, 64> call_counters;

inline void count_call(std::atomic<uint32_t> CallCounter::*which) {
  std::atomic<uint32_t>& count = call_counters[this_thread.call_counter].*which;
  if (this_thread.call_counter == 0) {
    ++count;
  } else {
    count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }
}

inline void end_memory_call() {
  if (this_thread.in_memory_call) count_call(&CallCounter::ended);
  this_thread.in_memory_call = false;
}

// Lasts from before such a call until its event is in the trace.
class MemoryCall {
 public:
  // Counted even before the meter runs: its first reading, which is taken as the context's cost, may fall in this call.
  MemoryCall() {
    count_call(&CallCounter::begun);
    this_thread.in_memory_call = true;
  }
  MemoryCall(const MemoryCall&) = delete;
  MemoryCall& operator=(const MemoryCall&) = delete;
  ~MemoryCall() { end_memory_call(); }
};

// Both are for between calls.
void claim_call_counter();
void release_call_counter();

// Whether those that are under way now end soon.
bool wait_for_memory_calls();

void forget_memory_calls_after_fork();

}  // namespace gpuleak
