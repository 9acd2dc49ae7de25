#include "runtime/meters/host_meter.h"

#include <algorithm>

#include "runtime/meters/host_memory.h"
#include "runtime/process/identity.h"
#include "runtime/record/recorder.h"

namespace gpuleak {
namespace {

constexpr uint64_t kShortestGap = 30'000'000, kReadingsPerAge = 100, kGapPerCost = 400;

std::atomic<uint64_t> first_reading, due, last_took;

// glibc 2.33's struct mallinfo2, spelled out so that older headers will do.
struct HeapInfo {
  size_t arenas, free_chunks, fast_chunks, mapped_blocks, mapped, unused, fast_free, used, free, top;
};
using AskHeap = HeapInfo (*)();

// Null unless the heap is glibc's.
AskHeap find_heap_info() {
  static constinit std::atomic<uintptr_t> cached{1};
  if (cached == 1) {
    const auto allocator = module_at(reinterpret_cast<uintptr_t>(next_definition("malloc")));
    const bool is_glibc = allocator && allocator->file_name().starts_with("libc.so");
    cached = is_glibc ? reinterpret_cast<uintptr_t>(allocator->find_symbol("mallinfo2")) : 0;
  }
  return reinterpret_cast<AskHeap>(cached.load());
}

[[gnu::constructor]] void find_function_early() { find_heap_info(); }

void write(Meter meter, uint64_t bytes) {
  record({.bytes = bytes, .detail = static_cast<uint32_t>(meter), .op = Op::meter});
}

}  // namespace

void read_host_meters_if_due() {
  const uint64_t now = clock_ns(CLOCK_MONOTONIC);
  if (now < due || due.exchange(now + kShortestGap) > now || !has_trace()) return;
  if (first_reading == 0) first_reading = now;
  write(Meter::tracer, resident_bytes_of_tracer());
  if (const AskHeap ask = find_heap_info()) {
    const HeapInfo heap = ask();
    write(Meter::heap_used, heap.used + heap.mapped);
    write(Meter::heap_free, heap.free);
  }
  if (recording_settings().run == 0) {
    const HostMemory memory = read_host_memory(getpid(), was_forked());
    write(Meter::reserved, memory.reserved);
    write(Meter::inherited, memory.inherited);
    write(Meter::resident, memory.resident);
  }
  // The lesser of two, since one slow reading may only mean that this thread was kept waiting.
  const uint64_t took = clock_ns(CLOCK_MONOTONIC) - now, cost = std::min(took, last_took.exchange(took));
  due = now + std::max({kShortestGap, (now - first_reading) / kReadingsPerAge, cost * kGapPerCost});
}

}  // namespace gpuleak
