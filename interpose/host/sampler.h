// Chooses which heap blocks to record, and what each then stands for.
//
// Bytes are sampled as a Poisson process, and a sampled block is weighted by the inverse of its chance, so sums are
// unbiased at any rate. That lets the rate differ by bucket (a hash of the caller and the size) and over time: hot
// buckets are sampled thinly and rare ones densely, within one budget of time for the process.
#pragma once

#include <algorithm>
#include <array>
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

inline uint8_t bucket_of(size_t size, const void* caller) {
  const uint32_t quarter_octave = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int64_t>(size))) >> 21;
  const auto outer = reinterpret_cast<uintptr_t>(std::exchange(countdowns.caller_of_new, nullptr));
  return ((reinterpret_cast<uintptr_t>(caller) + outer + quarter_octave) * 0x9e3779b97f4a7c15) >> 56;
}

inline int32_t counted_size(size_t size) { return static_cast<int32_t>(std::min<size_t>(size, 1 << 30)); }

// All that most allocations cost.
inline bool needs_attention(size_t size, uint8_t bucket) {
  return ((countdowns.bytes[bucket] -= counted_size(size)) | --countdowns.calls) < 0;
}

// For a block that needed attention: the bytes that it stands for, or 0 if it is not sampled.
uint64_t draw_weight(size_t size, uint8_t bucket);

// Tells the sampler what recording a block cost, and how many are live.
void account_for_sample(uint8_t bucket, uint64_t began_ns, size_t live_samples);

}  // namespace gpuleak
