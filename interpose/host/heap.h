// The sampled heap blocks that are alive.
#pragma once

#include <atomic>

#include "interpose/host/sampler.h"

namespace gpuleak {

// Counts the sampled blocks by a hash of their address, so that nearly every free is settled by reading one byte.
extern std::array<std::atomic<uint8_t>, 1 << 17> block_filter;

inline std::atomic<uint8_t>& filter_entry(const void* block) {
  return block_filter[(reinterpret_cast<uintptr_t>(block) * 0x9e3779b97f4a7c15) >> 47];
}

// Both leave errno alone.
void consider_block(const char* call, const void* real, void* block, size_t size, uint8_t bucket);
void forget_if_sampled(void* block);

// Call it before the block is freed, while no other thread can be given its address.
inline void before_free(void* block) {
  if (filter_entry(block).load(std::memory_order_relaxed) != 0) [[unlikely]]
    forget_if_sampled(block);
}

}  // namespace gpuleak
