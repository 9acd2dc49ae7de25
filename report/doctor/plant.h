// Small known leaks on this machine's real drivers. `gpuleak doctor` runs each in a traced copy of itself.
#pragma once

#include <string>

namespace gpuleak {

inline constexpr int kPlantedSteps = 50;
inline constexpr size_t kPlantedBytes = 1 << 20;
inline constexpr int kNothingToPlantOn = 3;  // an exit status: the driver is missing, or has no device

// `api` is cuda, gl, thread or host; `binding` is linked, dlsym or resolver. Returns an exit status.
int plant_leak(const std::string& api, const std::string& binding);

}  // namespace gpuleak
