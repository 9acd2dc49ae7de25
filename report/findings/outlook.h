// Whether a leaking job will finish: when each memory runs out, in seconds and in iterations.
#pragma once

#include <cmath>

#include "report/findings/figures.h"

namespace gpuleak {

// What one process does to the memory of one of its accounts.
struct Outlook {
  double bytes_per_second = 0;
  double most = HUGE_VAL;  // that its leaks can still take
  double peak = 0;         // that an iteration needs for a moment, beyond what lasts
  std::optional<Plan> plan;
  std::optional<Culprit> frame;  // of the plan's loop
  double began = 0, ended = 0;   // in the job's time
};

// `levels` is what the process holds there, in the slots of `timeline`.
Outlook outlook_of(Profile& profile, const std::vector<Cause>& causes, const PartFilter& is_here, const Series& levels,
                   const Timeline& timeline);

// Fills in each account's forecast, from its own outlook and those of the processes that share its memory meanwhile.
void forecast(std::vector<Account>& accounts, const std::vector<Outlook>& outlooks);

}  // namespace gpuleak
