// The shape of a level over one loop. Objects, bytes, peaks and meters all go through it.
#pragma once

#include "report/growth/floor.h"
#include "report/growth/parameters.h"

namespace gpuleak {

// In rising order of concern. The last two are steady: they rose at a pace that was kept up.
enum class Shape { flat, stepped, wandering, slowing, stopped, rising };

struct Trend {
  Shape shape = Shape::flat;
  Floor floor;
  size_t first = 0, warm = 0, last = 0;  // slots: the first rise, the first that shows its pace, and the last
  int rises = 0;                         // the spans that had one
  int bursts = 0;                        // if it rose in a few of like size, as reloads do
  bool is_even = false;                  // it rose in a few lumps, at one pace
  bool has_fallen = false;               // it is one long climb, of a level that then came back down
  bool of_peaks = false;                 // it is the peaks that rise, not the floor
  double gain = 0;                       // without set-up, or a cache that filled early
  double repeated_gain = 0;              // of that, with steps that stand out cut down to the others

  bool is_steady() const { return shape >= Shape::stopped; }
  double grown() const { return floor.at(last) - floor.before(first); }
};

Trend trend_of(const Series& series, const Course& course);

// The highest level, or the largest request, in each pair of spans, as a series: a buffer that is freed and regrown has
// no floor, but this has.
Series peaks_of(const Series& series, const Course& course, bool of_requests);

// A step of a pool or buffer.
struct RecordStep {
  size_t slot = 0;
  uint64_t request_bytes = 0, held_bytes = 0;
};
// Empty unless it steps up only at requests that set a record, and ever more rarely.
std::vector<RecordStep> record_steps(const Series& bytes, const Course& course);

}  // namespace gpuleak
