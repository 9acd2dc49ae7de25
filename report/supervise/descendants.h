#pragma once

#include <vector>

#include "storage/memory_log.h"

namespace gpuleak {

using Descendant = LiveProcess;

// `root`, the orphans that the launcher has adopted, and all that they have started.
std::vector<Descendant> job_processes(int root, int launcher);

}  // namespace gpuleak
