#pragma once

#include "runtime/sink/trace_file.h"

namespace gpuleak {

// Writes to `folded` a trace that gives the same report as `log`, with a checkpoint in place of its events.
// Returns 0 or an errno.
int fold(const TraceFile& log, TraceFile& folded);

}  // namespace gpuleak
