// Every number that the verdict on growth is tuned by. docs/verdict.md says how they are used.
#pragma once

namespace gpuleak {

struct Parameters {
  static constexpr double kMiB = 1 << 20;

  // Shape
  int spans = 64;         // of equal counts, into which a loop is cut
  int fewest_rises = 3;   // in separate spans, before it is a trend
  int enough = 8;         // iterations, rises or calls, to tell by
  double pace = 0.62;     // of its earlier pace, which a leak keeps up. Growth with the logarithm of the count has 0.5.
  double evenness = 1.5;  // the most by which alike gaps, or alike paces, differ
  double sigmas = 2;      // standard errors

  // Purpose
  double load_keeps = 0.3;  // of what its loop acquires; a leak is a residue
  double least_work = 0.1;  // of the job's; less is an errand
  double main_work = 0.4;   // of the job's; releasing the pile of such a loop is no excuse
  double long_enough = 40;  // calls, for a run that shows nothing else

  // Size. GPU objects and threads are counted exactly, and any number of them matters.
  double creep = 0.25 * kMiB;  // less is a note
  double least = 1 * kMiB;     // less is never an error
  double each = 8 << 10;       // an iteration or a block, which makes the sizes between an error
  double large = 8 * kMiB;     // more always is
  double huge = 32 * kMiB;     // a pile that is no leak is worth a warning from here
};
inline constexpr Parameters kParameters;

}  // namespace gpuleak
