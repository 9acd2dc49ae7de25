// The pace of a periodic chore: ever rarer as the run ages, and never more than a small share of the time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace gpuleak {

struct Pacing {
  uint64_t shortest_gap, longest_gap;  // in nanoseconds; a costly chore may wait longer still
  uint64_t times_per_age;
  uint64_t gap_per_cost;

  uint64_t gap_at(uint64_t age) const { return std::clamp(age / times_per_age, shortest_gap, longest_gap); }
};

// Zeroed memory is a chore that has not been done yet.
class Backoff {
 public:
  // How long to wait after a round that began at `now` and took `took`.
  uint64_t gap_after(const Pacing& pacing, uint64_t now, uint64_t took) {
    if (first_round_ == 0) first_round_ = now;
    // The lesser of two, since one slow round may only mean that the thread was kept waiting.
    const uint64_t cost = std::min(took, std::exchange(last_took_, took));
    return std::max(pacing.gap_at(now - first_round_), pacing.gap_per_cost * cost);
  }

 private:
  uint64_t first_round_ = 0, last_took_ = 0;
};

}  // namespace gpuleak
