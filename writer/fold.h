#pragma once

#include "storage/trace_file.h"

namespace gpuleak {

struct Folded {
  int error = 0;
  size_t unused_stacks = 0;  // that had to be kept
};

// Appends to `folded` what the first `length` bytes of the trace `log` say, with a checkpoint in place of the events.
// A stack that the checkpoint does not use is dropped if it was last defined before the offset `stacks_kept_from`.
Folded fold(int log, uint64_t length, uint64_t stacks_kept_from, TraceFile& folded);

// Reads up to a MiB from `offset`, and not past `end`, onto the end of `bytes`. Returns how much, or 0 on failure.
size_t read_piece(int descriptor, uint64_t offset, uint64_t end, RecordBytes& bytes);

}  // namespace gpuleak
