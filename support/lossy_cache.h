#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace gpuleak {

// Remembers non-zero words by a well-mixed key, for any number of threads and with no lock. It may forget.
// Each entry stores key ^ value, so one that is read while half written does not match.
template <size_t kSets>
class LossyCache {
 public:
  uint64_t find(uint64_t key) const {
    for (const Entry& entry : sets_[key % kSets].ways) {
      const uint64_t value = entry.value.load(std::memory_order_acquire);
      if ((entry.check.load(std::memory_order_relaxed) ^ value) == key) return value;
    }
    return 0;
  }

  void remember(uint64_t key, uint64_t value) {
    auto& ways = sets_[key % kSets].ways;
    Entry* chosen = &ways[evictions_.fetch_add(1, std::memory_order_relaxed) % ways.size()];
    for (Entry& entry : ways) {
      if (entry.value.load(std::memory_order_relaxed) == 0) {
        chosen = &entry;
        break;
      }
    }
    chosen->check.store(key ^ value, std::memory_order_relaxed);
    chosen->value.store(value, std::memory_order_release);
  }

 private:
  struct Entry {
    std::atomic<uint64_t> check;
    std::atomic<uint64_t> value;
  };
  struct alignas(64) Set {
    std::array<Entry, 4> ways;
  };

  std::array<Set, kSets> sets_;
  std::atomic<uint32_t> evictions_;
};

}  // namespace gpuleak
