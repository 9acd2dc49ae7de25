// How a job ended, which is a matter apart from whether it leaked.
#pragma once

#include "report/model/report.h"

namespace gpuleak {

struct Ending {
  std::string text;  // "the command failed with status 2"
  bool is_failure;   // the job may not have got as far as it was meant to
};

// Empty if the command succeeded, and nothing was killed or left running.
std::vector<Ending> unusual_endings(const Report& report);

}  // namespace gpuleak
