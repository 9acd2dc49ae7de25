// Tells a level that goes up and down, and happened to end high, from a leak under the same ups and downs.
#pragma once

#include "report/verdict/growth.h"

namespace gpuleak {

bool only_wanders(const Series& series, const Growth& growth, const Dips& dips, const Timeline& timeline);

}  // namespace gpuleak
