// From a job's traces to its report.
#pragma once

#include <functional>

#include "report/read/job.h"
#include "report/symbols/symbols.h"

namespace gpuleak {

// Called with the number of traces done so far.
using Progress = std::function<void(size_t)>;

// Leaves the verdict itself to the policy.
Report judge_job(const Job& job, const Window& window, Symbols& symbols, const Progress& progress);

}  // namespace gpuleak
