// A cause's figures as people want them: for each second, step and iteration, and as a plot.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

// Of the cause and of what it includes. `counts` chooses the parts whose bytes are wanted.
using PartFilter = std::function<bool(const Cause&)>;
Rate rate_of(const Cause& cause, const Profile& profile, const PartFilter& counts = nullptr);

std::optional<Loop> loop_of(const Cause& cause, Profile& profile);

// The outermost loop around a cause whose length is known, unless another around it runs it again and again.
struct Plan {
  PlaceId place = 0;
  double done = 0, planned = 0;  // iterations
  double seconds_each = 0;       // while the cause grew
};
std::optional<Plan> plan_of(const Cause& cause, const Profile& profile);

double seconds_at(const Cause& cause, const Profile& profile, size_t slot);

Plot plot_of(const Cause& cause, const Profile& profile);
Plot plot_of(const Series& series, const Timeline& timeline, Quantity quantity, size_t last_slot,
             size_t first_slot = 0);

}  // namespace gpuleak
