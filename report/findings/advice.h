// What to do about a leak, by the API or the package that it came from.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

std::string_view release_call(Resource resource);
std::string advice_on_leak(const Cause& cause, const Profile& profile, const Stack& stack);

}  // namespace gpuleak
