// Frameworks' pools. Each byte is counted once, and blamed on the layer that the user can fix.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

// Leaves out what PyTorch's segments only repeat of its tensors, and says what their own growth is.
void weigh_torch_segments(std::vector<Cause>& causes, Evidence& evidence);

// Says which pools were seen from outside only.
void add_pool_coverage(Report& report, Evidence& evidence, const std::vector<Account>& accounts);

}  // namespace gpuleak
