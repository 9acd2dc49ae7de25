// Why each thing that grew got its severity, in words.
#pragma once

#include "report/verdict/cause.h"

namespace gpuleak {

std::string_view name_of(Reason reason);
std::string explanation_of(const Cause& cause, const Profile& profile);
std::string explanation_of(Reason reason);  // for one that needs no figures

// Every cause that gained anything, the largest first.
std::vector<Growth> list_growth(const std::vector<Cause>& causes, Profile& profile);

}  // namespace gpuleak
