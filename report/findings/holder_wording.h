// Puts a finding's holders into words, with the advice that their reason gives.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

// The finding has its figures, and the advice that holds if nothing is known of its holders.
void add_holders(Finding& finding, const Holders& holders, Profile& profile);

// For a cause whose holder has a limit.
void describe_limit(Finding& finding, double final_bytes);

}  // namespace gpuleak
