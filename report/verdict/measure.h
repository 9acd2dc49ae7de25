// The figures of a cause.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

// Fills in what the cause's sites hold and how fast they grew, orders them, and chooses the one to blame.
void measure(Cause& cause, Profile& profile, const Clock& clock, bool is_sized);

// Of a meter: sets the times, the rates and the plot.
void measure_meter(Cause& cause, const Series& bytes, const Clock& clock);

Plot plot_of(const Series& series, const Clock& clock, Quantity quantity, size_t last_slot, size_t first_slot = 0);

}  // namespace gpuleak
