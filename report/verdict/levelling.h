// Tells a cache that is filling ever more slowly from a leak that keeps its pace.
#pragma once

#include "report/verdict/growth.h"

namespace gpuleak {

// Judges from the first rise up to slot `end`.
bool is_levelling(const Series& series, const Growth& growth, size_t end, const Timeline& timeline);

// For a site with no loop in sight. Idle time does not clear a leak, but a few rises that have no rhythm and lie early
// in the time that was left are more likely a cache's last misses.
bool peters_out(const Growth& growth, const Timeline& timeline);

// Whether other sites, steps or GPU work made most ticks during the growth. If not, the tick clock only counts the
// rises themselves, and any growth looks steady on it.
bool others_keep_time(const Series& series, const Growth& growth, const Timeline& timeline);

}  // namespace gpuleak
