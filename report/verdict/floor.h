// The floor of a series: at each moment, the least that is held from then on. It only rises, and only for what never
// came back.
#pragma once

#include <algorithm>

#include "report/profile/clock.h"
#include "report/profile/sites.h"

namespace gpuleak {

struct Floor {
  // One level per slot, up to the last acquire. What follows that is teardown, and does not lower the floor.
  std::vector<double> levels;
  double start = 0;

  double at(size_t slot) const { return levels.empty() ? start : levels[std::min(slot, levels.size() - 1)]; }
  double before(size_t slot) const { return slot == 0 ? start : at(slot - 1); }
  double live() const { return at(SIZE_MAX); }
};

// Judges no further than slot `limit`.
Floor floor_of(const Series& series, size_t limit = SIZE_MAX);

// Stretches in which the level was above the floor, and came back.
struct Dips {
  double longest = 0;    // as a share of the run
  size_t last_long = 0;  // the slot in which the last that was no mere temporary ended
  double usual_depth = 0;
  bool any = false;
};
Dips dips_of(const Series& series, const Floor& floor, const Clock& clock);

// The highest level in each of a few windows, as a series: a buffer that is freed and regrown has no floor, but this
// has.
Series peaks_of(const Series& series, const Clock& clock);

}  // namespace gpuleak
