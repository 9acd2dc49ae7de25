// Turns causes into findings.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

// In the order of `causes`.
std::vector<Finding> describe(const std::vector<Cause>& causes, Evidence& evidence,
                              const std::vector<Account>& accounts);

// Fills in the summary, the evidence and the advice. `others` are all of the process's causes.
void put_into_words(Finding& finding, const Cause& cause, const std::vector<Cause>& others, Evidence& evidence);

// What the groups of sites hold, largest first: in one slot, or when the judged stretch ends.
std::vector<Holding> holders_in(Evidence& evidence, size_t slot, std::optional<int> device);
std::vector<Holding> totals_left(Evidence& evidence);

// What each group gained in the last quarter of the run, largest first.
std::vector<Holding> recent_growth(Evidence& evidence);

}  // namespace gpuleak
