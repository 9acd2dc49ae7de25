// Says how much memory is held in pieces that may be pools, with nothing seen inside them.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

void add_pool_coverage(Report& report, Profile& profile, const std::vector<Cause>& causes);

}  // namespace gpuleak
