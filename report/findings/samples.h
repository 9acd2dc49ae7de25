#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

// Each stack that holds anything before the teardown, with its share of any leak that is not suppressed.
std::vector<StackSample> stack_samples(Profile& profile, const std::vector<Cause>& causes);

}  // namespace gpuleak
