// The one estimator: from a series to its growth and its shape. Objects, bytes, peaks and meters all go through it.
#pragma once

#include <optional>

#include "report/verdict/floor.h"
#include "report/verdict/parameters.h"

namespace gpuleak {

// In rising order of concern. The last two are steady: they rose at a pace that was kept up.
enum class Shape { flat, stepped, wandering, slowing, stopped, rising };

struct Estimate {
  Shape shape = Shape::flat;
  Floor floor;
  size_t first = 0, warm = 0, last = 0;  // slots: the first rise, the first after the warm-up, and the last
  int windows = 0, windows_risen = 0;
  size_t bursts = 0;         // if it rose in a few even ones
  bool is_off_beat = false;  // those are even only by their own calls: lighter work of unlike lengths lies between
  bool has_dips = false;
  bool follows_teeth = false;  // most of it is one climb, after others that came back down
  bool of_peaks = false;       // it is the peaks that rise, not the floor
  size_t limit = SIZE_MAX;     // the last slot that was judged

  bool is_steady() const { return shape >= Shape::stopped; }
  double grown() const { return floor.at(last) - floor.before(first); }
  double grown_warm(const Floor& of) const { return of.at(last) - of.at(warm); }
};

Estimate estimate(const Series& series, const Clock& clock, size_t limit = SIZE_MAX);

// For a meter, whose peaks are only what its readings happened to catch.
Estimate estimate_floor(const Series& series, const Clock& clock, size_t limit = SIZE_MAX);

// The floor of another quantity of the same sites, taken in the way that decided `growth`.
Floor floor_like(const Estimate& growth, const Series& series, const Clock& clock);

// For each second or each step, once the pace has settled.
std::optional<double> rate_of(const Floor& floor, const Estimate& growth, const Clock& clock, Hand hand);

// The parts of estimate() that have files of their own. `end` is the last slot in which a rise would have been seen.
size_t onset(const Estimate& growth, const Clock& clock, Hand hand);  // after any small set-up and a long wait
bool is_levelling(const Series& series, const Estimate& growth, size_t end, const Clock& clock);
bool others_keep_time(const Series& series, const Estimate& growth, const Clock& clock);
bool only_wanders(const Series& series, const Estimate& growth, const Dips& dips, const Clock& clock);

}  // namespace gpuleak
