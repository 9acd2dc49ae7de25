// One look at the calling thread's frames: what each loop around it has done since the last.
#pragma once

#include "cpython/loops/executions.h"

namespace gpuleak::cpython {

// For one thread at a time. Zeroed memory is its starting state.
struct LoopTables {
  Shapes shapes;
  LoopTotals totals;
  std::array<Place, kMostFrames> places;
  std::array<CodeShape, kMostFrames> codes;
};

enum class Occasion : uint8_t {
  allocation,
  jump,  // the innermost frame is about to go back to a loop's head
  fork,  // what has been counted so far is the parent's
};

struct Sighting {
  bool is_importing;
  bool has_new_loop, has_new_library_loop;
  bool has_begun_iteration;  // of a loop whose every iteration gets an event
};

// `stack_hash` is of the allocation's stack, or 0.
Sighting look_at_loops(LoopTables& tables, ThreadLoops& thread, Occasion occasion, uint64_t stack_hash);

// For a thread that will run no more Python.
void end_all_loops(LoopTables& tables, ThreadLoops& thread);

}  // namespace gpuleak::cpython
