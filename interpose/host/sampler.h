// Chooses which heap blocks to record, and what each then stands for.
//
// Bytes are sampled as a Poisson process, and a sampled block is weighted by the inverse of its chance, so sums are
// unbiased at any rate. That lets the rate differ by bucket (a hash of the caller and the size) and over time: hot
// buckets are sampled thinly and rare ones densely, within one budget of time for the process.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace gpuleak {

inline constexpr size_t kBuckets = 256;

struct Countdowns {
  std::array<int32_t, kBuckets> bytes;
  int32_t calls, calls_per_review;
  std::array<uint8_t, kBuckets> level;  // log2 of the mean that each was drawn with; 0 if it has not been
  uint64_t random, next_review;
  // Who called an operator new that is about to call malloc. Without it all of C++ would share one caller.
  const void* caller_of_new;
};
extern constinit thread_local Countdowns countdowns;

struct BucketChoice {
  uint8_t index;
  uint8_t tag;  // more bits of the hash, never 0

  bool operator==(const BucketChoice&) const = default;
};

// The tag that made each bucket hot, or 0. Other callers move to a second bucket, or a slow leak could hide in there.
extern std::array<std::atomic<uint8_t>, kBuckets> bucket_owners;

inline BucketChoice bucket_of(size_t size, const void* caller) {
  const uint64_t quarter_octave = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int64_t>(size))) >> 21;
  const auto outer = reinterpret_cast<uintptr_t>(std::exchange(countdowns.caller_of_new, nullptr));
  const uint64_t hash = (reinterpret_cast<uintptr_t>(caller) + outer + (quarter_octave << 24)) * 0x9e3779b97f4a7c15;
  const uint8_t first = hash >> 56, tag = hash >> 48 | 1, owner = bucket_owners[first].load(std::memory_order_relaxed);
  const uint8_t second = first + ((hash >> 40 | 1) & -static_cast<uint64_t>((owner != 0) & (owner != tag)));
  return {second, tag};
}

inline int32_t counted_size(size_t size) { return static_cast<int32_t>(std::min<size_t>(size, 1 << 30)); }

// All that most allocations cost.
inline bool needs_attention(size_t size, BucketChoice bucket) {
  return ((countdowns.bytes[bucket.index] -= counted_size(size)) | --countdowns.calls) < 0;
}

// For a block that needed attention: the bytes that it stands for, or 0 if it is not sampled.
uint64_t draw_weight(size_t size, size_t bucket);

// A sample costs little beside the program's work on a large block, such as a tensor, and settles many bytes. So it
// uses up less of its bucket's share.
struct Sample {
  BucketChoice bucket;
  bool is_large;

  bool operator==(const Sample&) const = default;
};
inline constexpr size_t kLargeBlock = 64 << 10;

// Tells the sampler what recording a block cost, and how many are live.
void account_for_sample(Sample sample, uint64_t began_ns, size_t live_samples);

// Blocks that come back are no leak, so their bucket gives up some of its share.
void account_for_freed_sample(Sample sample);

}  // namespace gpuleak
