// The memory that a busy process shares with its writer process, which moves its records to the trace.
//
// Nobody waits for anybody here. A thread that is parked or leaves in the middle of a record has claimed one chunk, and
// the others use the rest. The writer holds the memory too, so a kill of the process loses none of it.
#pragma once

#include <linux/futex.h>
#include <pthread.h>

#include <atomic>

#include "format/event.h"
#include "format/records.h"
#include "support/system.h"

namespace gpuleak {

// A run of records, each behind a ChunkEntry, in the order of their sequence numbers.
struct alignas(64) Chunk {
  static constexpr size_t kCapacity = 64 << 10;
  static constexpr uint32_t kUnclaimed = 0, kWriter = UINT32_MAX;

  std::atomic<uint32_t> owner;   // a thread's id, for the length of one record
  std::atomic<uint32_t> length;  // of the whole records
};

struct ChunkEntry {
  uint64_t sequence;
  uint32_t size;  // of the payload, which follows and is padded to 8 bytes
  RecordType type;

  static constexpr size_t length_for(size_t payload) { return 16 + (payload + 7) / 8 * 8; }
};
static_assert(sizeof(ChunkEntry) == 16);

// An allocation that may be freed before the writer comes by, and then never reaches the trace.
struct [[gnu::packed]] Allocation {
  uint64_t time, stack, context;
  uint32_t bytes, thread;
  Resource resource;
  int8_t device;
  Flag in_capture;
  PoolId pool;

  Event event(uint64_t handle, uint64_t sequence = 0) const {
    return {.sequence = sequence,
            .time = time,
            .stack = stack,
            .context = context,
            .handle = handle,
            .bytes = bytes,
            .thread = thread,
            .in_capture = in_capture,
            .op = Op::acquire,
            .resource = resource,
            .device = device,
            .pool = pool};
  }
};

struct alignas(64) RecentAllocation {
  std::atomic<uint64_t> state;     // counts up through the phases, again and again
  std::atomic<uint64_t> sequence;  // it comes just before the record of this number
  std::atomic<uint64_t> handle;
  Allocation allocation;
  std::atomic<Resource> space;  // a tensor and the memory that it lies in can have one address

  bool put(uint64_t new_handle, uint64_t new_sequence, const Allocation& new_allocation) {
    uint64_t empty = state.load(std::memory_order_relaxed);
    if (empty % kPhases != kEmpty || !state.compare_exchange_strong(empty, empty + kFilling)) return false;
    sequence.store(new_sequence, std::memory_order_relaxed);
    handle.store(new_handle, std::memory_order_relaxed);
    space.store(handle_space(new_allocation.resource), std::memory_order_relaxed);
    allocation = new_allocation;
    state.store(empty + kFull, std::memory_order_release);
    return true;
  }

  bool was_used() const { return state != 0; }

  // Of all who want it, one gets it. `is_wanted` is given the handle, its space and the sequence number.
  template <class Condition>
  bool take_if(Condition is_wanted, Allocation& taken) {
    uint64_t full = state.load(std::memory_order_acquire);
    if (full % kPhases != kFull ||
        !is_wanted(handle.load(std::memory_order_relaxed), space.load(std::memory_order_relaxed),
                   sequence.load(std::memory_order_relaxed)) ||
        !state.compare_exchange_strong(full, full - kFull + kEmptying))
      return false;
    taken = allocation;
    state.store(full - kFull + kPhases, std::memory_order_release);
    return true;
  }

 private:
  enum Phase : uint64_t { kEmpty, kFilling, kFull, kEmptying, kPhases };
};
static_assert(sizeof(RecentAllocation) == 64);

struct EventBuffer {
  static constexpr size_t kChunks = 256, kRecentAllocations = 256;

  // Set before the writer starts.
  struct Job {
    uint64_t layout;  // kLayout of the library, which an upgrade may have parted from its writer
    uint64_t fold_after, max_trace_size;
    ProcessRecord process;
    int trace_descriptor;
    bool watches_memory;
    Path trace;
  } job;

  // The process writes its trace itself until the writer is ready, and then hands over the length that it has reached.
  std::atomic<uint32_t> writer_is_ready;
  std::atomic<uint64_t> handed_over_length;
  pthread_mutex_t writer_life;  // robust, and held for as long as the writer lives

  std::atomic<uint32_t> wakeups;    // a futex that the writer sleeps on
  std::atomic<uint32_t> heartbeat;  // rises for as long as the writer gets on
  std::atomic<uint32_t> exit_flush;
  static constexpr uint32_t kFlushWanted = 1, kFlushDone = 2;

  // Read for every record, and seldom written.
  alignas(64) std::atomic<uint32_t> writer_is_idle;
  std::atomic<int32_t> stop_cause;
  std::atomic<uint32_t> stack_generation;  // rises before a fold drops stacks, which must then be defined again
  std::atomic<uint64_t> observed;          // recent allocations up to this sequence number must reach the trace

  alignas(64) std::atomic<uint64_t> sequence;
  std::array<RecentAllocation, kRecentAllocations> recent;
  std::array<Chunk, kChunks> chunks;
  alignas(4096) std::array<std::array<std::byte, Chunk::kCapacity>, kChunks> records;

  bool writer_has_died() const {
    return (__atomic_load_n(&writer_life.__data.__lock, __ATOMIC_RELAXED) & FUTEX_OWNER_DIED) != 0;
  }
  void wake_writer() {
    ++wakeups;
    wake_all(wakeups);
  }
};

inline constexpr uint64_t kLayout = mix(mix(kFormatVersion, sizeof(EventBuffer)), sizeof(Event));
inline constexpr const char* kWriterName = "gpuleak-writer";
inline constexpr const char* kWriterPath = "gpuleak/gpuleak-writer";  // from the library's folder

}  // namespace gpuleak
