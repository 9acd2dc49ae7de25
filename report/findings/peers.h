// One cause across a job's ranks, workers and devices.
#pragma once

#include "report/model/report.h"

namespace gpuleak {

// Gives each finding its `peers`, and says in its summary if it differs from them.
void compare_with_peers(Report& report);

// "python train.py"
std::string program_of(const std::vector<std::string>& command);

}  // namespace gpuleak
