// What growth is judged on: a level in each slot of a run, and a count that tells how far the run had got.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace gpuleak {

// One quantity in one slot.
struct Sample {
  double low = 0, high = 0, last = 0;
  uint64_t acquires = 0;
  uint64_t request = 0;  // the largest
};
using Series = std::vector<Sample>;

// Of a meter that was read once in each slot.
inline Series series_of(std::span<const double> levels) {
  Series series;
  for (const double level : levels) {
    const double before = series.empty() ? level : series.back().last;
    series.push_back({std::min(before, level), std::max(before, level), level, level > before});
  }
  return series;
}

// A count that never falls, such as a loop's iterations: what it was as each slot began, and last the total.
struct Axis {
  std::vector<double> before{0};
  bool is_of_calls = false;  // which go on after a loop, and are counted in its last slot

  void add_slot(double count) { before.push_back(before.back() + count); }
  size_t slots() const { return before.size() - 1; }
  double total() const { return before.back() - before.front(); }
  double over(size_t first, size_t last) const { return first > last ? 0 : before[last + 1] - before[first]; }
  double after(size_t slot) const { return before.back() - before[slot + 1]; }

  // The first slot by whose end the count had reached `count`.
  size_t slot_at(double count) const {
    return std::lower_bound(before.begin() + 1, before.end() - 1, count) - before.begin() - 1;
  }
  size_t slot_at_share(double share) const { return slot_at(before.front() + share * total()); }
};

// The slots in which a loop ran, and its count there.
struct Course {
  const Axis* axis = nullptr;
  size_t first = 0, last = 0;
};

}  // namespace gpuleak
