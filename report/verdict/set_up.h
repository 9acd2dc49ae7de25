// Parts the sites that leak from the set-up that shares their line.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

// The stacks that made most of the rise after a slow set-up, or none. A compiler keeps a little all through a long
// first call, and the leak's pace would be averaged over that.
Group after_slow_set_up(const Sites& sites, const Clock& clock, const Cause& whole);

// Leaves out the callers that kept nothing, and those that were done early: at once beside one main caller, or after
// taking over twice the leak's pace.
Group without_set_up(const Profile& profile, const Clock& clock, const Cause& whole, size_t depth,
                     bool drops_empty_stacks = true);

}  // namespace gpuleak
