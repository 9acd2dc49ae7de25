// What the forms choose from a report.
#pragma once

#include "report/model/report.h"

namespace gpuleak {

bool are_peers(const Finding& one, const Finding& other);

// The largest of each set of peers, in the report's order.
std::vector<const Finding*> distinct_findings(const Report& report);

// Those that are filling come first. The host's are left out while they are not, unless `all`.
std::vector<const Account*> telling_accounts(const Report& report, bool all);

// The first process's that had one, or null.
const Finding* finding_for(const Report& report, const FailedAllocation& failure);
const FailedAllocation* last_failure(const Report& report);

std::vector<std::string> all_remarks(const Report& report);

// A sentence for each pattern that took anything, the greediest first.
std::vector<std::string> what_was_suppressed(const Report& report);

// From the frames' names, outermost first, to how much grew there.
using GrowingStacks = std::map<std::vector<std::string>, uint64_t>;
GrowingStacks growing_stacks(const Report& report);

}  // namespace gpuleak
