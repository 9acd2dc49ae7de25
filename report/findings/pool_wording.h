// What a finding about a pool says, in its framework's words.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

std::string advice_on_blocks(const Label& label);

// Fills in the summary, the evidence and the advice.
void describe_segments(Finding& finding, const Cause& cause);

}  // namespace gpuleak
