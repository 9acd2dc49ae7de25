// The sampled heap blocks that are alive.
#pragma once

#include <atomic>

#include "interpose/host/sampler.h"

namespace gpuleak {

// A bit for each hash of a sampled block's address. It settles nearly every free, and is small enough to stay cached.
extern std::array<std::atomic<uint64_t>, 1024> block_filter;

inline size_t filter_hash(const void* block) { return (reinterpret_cast<uintptr_t>(block) * 0x9e3779b97f4a7c15) >> 47; }

// Both leave errno alone.
void consider_block(const char* call, const void* real, void* block, size_t size, BucketChoice bucket);
void forget_if_sampled(void* block);

// Call it before the block is freed, while no other thread can be given its address.
inline void before_free(void* block) {
  const size_t bit = filter_hash(block) / 2;
  if ((block_filter[bit / 64].load(std::memory_order_relaxed) >> bit % 64 & 1) != 0) [[unlikely]]
    forget_if_sampled(block);
}

}  // namespace gpuleak
