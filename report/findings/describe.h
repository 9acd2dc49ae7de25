// Turns causes into findings.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

// In the order of `causes`.
std::vector<Finding> describe(const std::vector<Cause>& causes, Profile& profile, const std::vector<Account>& accounts);
void give_ids(std::vector<Finding>& findings);

// Fills in the summary, the evidence and the advice. Returns the one of `misuses` that causes it, if any does.
const Cause* put_into_words(Finding& finding, const Cause& cause, const std::vector<const Cause*>& misuses,
                            Profile& profile);

std::optional<Culprit> culprit_of(const Cause& cause, Profile& profile);
Stack with_short_modules(Stack stack);

}  // namespace gpuleak
