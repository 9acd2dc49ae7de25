// Tells how far a `for` has got from its iterator, which it only reads.
#pragma once

#include "cpython/loops/peek.h"
#include "cpython/loops/shapes.h"

namespace gpuleak::cpython {

struct Progress {
  int64_t taken;                // items so far; unless `is_from_start`, plus whatever it began at
  std::optional<int64_t> left;  // items to come
  bool is_from_start = true;
  Object iterator = nullptr;
};

// `frame` is at `place`. Nothing if the loop's iterator keeps no count that is known.
std::optional<Progress> read_progress(Peek& peek, Shapes& shapes, const char* frame, int place, const LoopShape& loop);

// Where the frame of a generator or coroutine that may be gone has stopped, if it can still go on.
std::optional<int> place_of_suspended(Peek& peek, const char* frame, Object code);

// Of an int from 0 to 2^30.
std::optional<int64_t> read_small_int(Peek& peek, Object number);

}  // namespace gpuleak::cpython
