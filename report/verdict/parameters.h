// What the verdict is tuned by. docs/verdict.md says how they are used.
#pragma once

#include <cstddef>

namespace gpuleak {

struct Parameters {
  static constexpr double kMiB = 1 << 20;

  // The shape of a series
  double warm_up = 0.25;        // of its rise, where caches fill and code is compiled
  int windows = 40;             // rises within one window are not separate
  size_t fewest_rises = 6;      // after the warm-up; fewer are set-up, unless they are even
  size_t fewest_bursts = 3;     // if they are even, as a model's reloads are
  double evenness = 1.5;        // the longest gap between those bursts, over the shortest
  double widest_gap = 0.6;      // of the rise; a wider one parts two set-ups
  double shortest_stop = 0.04;  // of the run; any loop takes a little time to end
  // The later half's gain over the earlier half's. Growth with the logarithm of time gives 0.51, and a leak that makes
  // each step slower by as much as it leaks gives 0.72.
  double levelling = 0.62;

  // Its place in the run
  double shortest_seconds = 0.05, shortest_host_seconds = 0.15;  // a briefer rise looks the same as set-up
  double enough_steps = 20;                                      // to tell however brief they are
  double fewest_steps = 10;                                      // if the run has no more, and it rose in most
  double merged_seconds = 2;    // a slot of the history that is this long may hide a whole loop
  double least_of_loop = 0.12;  // that a leak lasts
  double least_of_run = 0.04;
  double longest_sequel = 0.5;  // of other work after it, as an evaluation follows training, over its own length
  double heaviest_sequel = 3;   // the most that its calls can multiply that length by
  double idle_work = 0.05;      // a sequel with less than this of its calls is idling
  double late_share = 0.75;     // of a rise, from stacks that began after its middle; the rest was then a slow set-up
  double load_keeps = 0.3;      // of the bytes that are allocated meanwhile; a leak is a residue
  double pool_keeps = 0.5;      // the same, while a pool's threads are started
  double pool_seconds = 1;      // the longest that starting them takes

  // Materiality. A GPU object that stays is counted exactly and needs no floor, but every healthy heap creeps.
  double host_floor = 1 * kMiB;  // and one of the next four:
  double host_bytes = 16 * kMiB;
  double host_bytes_per_iteration = 8 << 10;
  double host_share = 0.5;  // of the rest of the heap
  double host_seconds = 3600;
  double device_meter_floor = 2 * kMiB, resident_floor = 6 * kMiB;  // after the warm-up
  double accumulation = 32 * kMiB;
  double host_high_water = 64 * kMiB;
};
inline constexpr Parameters kParameters;

}  // namespace gpuleak
