// What the readings around single calls say about one device's growth.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

struct ProbeResults {
  std::optional<Kept> largest;         // the kind of call that keeps the most, if any keeps anything
  uint64_t probes_on_new_threads = 0;  // of the best-probed kind of call
};

// Calls from the stacks of `traced_leaks` are left out: what they keep is those leaks' padding.
ProbeResults read_probes(Evidence& evidence, int8_t device, const std::vector<Cause*>& traced_leaks);

}  // namespace gpuleak
