// One frame of `gpuleak watch`.
#pragma once

#include "report/render/text.h"

namespace gpuleak {

std::string to_live_view(const Report& report, const TextStyle& style);

}  // namespace gpuleak
