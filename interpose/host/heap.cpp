#include "interpose/host/heap.h"

#include "interpose/hook/call.h"
#include "runtime/record/this_thread.h"
#include "runtime/support/mutex.h"
#include "runtime/support/page_map.h"
#include "runtime/support/system.h"

namespace gpuleak {

std::array<std::atomic<uint64_t>, 1024> block_filter;

namespace {

// Empty in a forked child, so that what it inherited is not its leak.
struct Sampled {
  Mutex lock;
  PageMap<uint64_t, Sample> blocks;
};
static_assert(sizeof(Sampled) <= kFreshBytes);

Sampled& sampled() { return *static_cast<Sampled*>(fresh_in_each_process()); }

// Two for each bit of the filter.
std::array<std::atomic<uint8_t>, 1 << 17> blocks_by_hash;

// A full counter stays full, since it no longer knows how many blocks it stands for.
void count_in_filter(const void* block, int change) {
  const size_t hash = filter_hash(block);
  std::atomic<uint8_t>& count = blocks_by_hash[hash];
  if (count != UINT8_MAX) count.store(count + change, std::memory_order_relaxed);
  std::atomic<uint64_t>& bits = block_filter[hash / 128];
  const uint64_t bit = uint64_t{1} << hash / 2 % 64;
  bits.store(count != 0 || blocks_by_hash[hash ^ 1] != 0 ? bits | bit : bits & ~bit, std::memory_order_relaxed);
}

// Returns how many there are, or 0 if there is no room.
size_t remember(const void* block, Sample sample) {
  Sampled& all = sampled();
  const Locked locked(all.lock);
  if (!all.blocks.make_room(1)) return 0;
  if (all.blocks.find(word(block)) == Sample{}) count_in_filter(block, 1);
  all.blocks.set(word(block), sample);
  return all.blocks.size();
}

bool forget(const void* block) {
  Sampled& all = sampled();
  const Locked locked(all.lock);
  const Sample sample = all.blocks.find(word(block));
  if (sample == Sample{}) return false;
  account_for_freed_sample(sample);
  all.blocks.erase(word(block));
  count_in_filter(block, -1);
  return true;
}

}  // namespace

void consider_block(const char* call, const void* real, void* block, size_t size, BucketChoice bucket) {
  const int saved_errno = errno;
  const uint64_t weight = draw_weight(size, bucket.index);
  errno = saved_errno;
  if (weight == 0 || block == nullptr) return;
  const OwnWork own_work;
  const uint64_t began = clock_ns(CLOCK_MONOTONIC);
  const Sample sample{bucket, size >= kLargeBlock};
  const size_t live = remember(block, sample);
  if (live == 0) return;
  record({.stack = capture_stack(call, real, Recurrence::unlikely),
          .handle = word(block),
          .other = size,
          .bytes = weight,
          .op = Op::acquire,
          .resource = Resource::heap});
  account_for_sample(sample, began, live);
}

void forget_if_sampled(void* block) {
  // A driver's frees count, but not one from a signal handler that may have interrupted us holding a lock.
  if (blocks_by_hash[filter_hash(block)].load(std::memory_order_relaxed) == 0 || this_thread.in_own_work) return;
  const OwnWork own_work;
  if (is_recording() && forget(block))
    record({.handle = word(block), .detail = events_written(), .op = Op::release, .resource = Resource::heap});
}

}  // namespace gpuleak
