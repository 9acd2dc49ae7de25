// Turns causes into findings.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

// In the order of `causes`.
std::vector<Finding> describe(const std::vector<Cause>& causes, Evidence& evidence);

// Fills in the summary, the evidence and the advice. `others` are all of the process's causes.
void put_into_words(Finding& finding, const Cause& cause, const std::vector<Cause>& others, Evidence& evidence);

// What the groups of sites hold, largest first: in one slot, or when the judged stretch ends.
std::vector<Holding> holders_in(Evidence& evidence, size_t slot, std::optional<int> device);
std::vector<Holding> totals_left(const Evidence& evidence);

std::optional<int> device_of(const SiteKey& key);

}  // namespace gpuleak
