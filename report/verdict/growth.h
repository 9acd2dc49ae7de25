// The verdict on one series. A pure function: docs/verdict.md states the rule.
#pragma once

#include <optional>

#include "report/verdict/floor.h"

namespace gpuleak {

// In rising order of concern.
enum class Trend { flat, bounded, undecided, leak };

struct Growth {
  Trend trend = Trend::flat;
  Floor floor;
  size_t first = 0, warm = 0, last = 0;  // slots: the first rise, the first after the warm-up, and the last
  int windows = 0, windows_risen = 0;
  bool stopped = false;     // before the run did
  bool of_peaks = false;    // it is the peaks that rise, not the floor
  size_t limit = SIZE_MAX;  // the last slot that was judged

  double grown() const { return floor.at(last) - floor.before(first); }
};

Growth judge_growth(const Series& series, const Timeline& timeline);

// The floor of another quantity of the same sites, taken in the way that decided `growth`.
Floor floor_like(const Growth& growth, const Series& series, const Timeline& timeline);

// After the warm-up.
std::optional<double> per_second(const Floor& floor, const Growth& growth, const Timeline& timeline);
std::optional<double> per_step(const Floor& floor, const Growth& growth, const Timeline& timeline);

}  // namespace gpuleak
