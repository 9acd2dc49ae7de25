// Why a recorder stopped: an errno, or one of its own limits.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstring>

namespace gpuleak {

inline constexpr int kTraceTooLarge = -1, kTooManyObjects = -2;
inline constexpr size_t kMostObjects = 4'000'000, kMostSites = 250'000;

inline const char* stop_cause(int cause) {
  if (cause == kTraceTooLarge) return "it reached --max-trace-size";
  return cause == kTooManyObjects ? "it has over 4,000,000 live objects or 250,000 sites" : std::strerror(cause);
}

inline const char* stop_remedy(int cause) {
  if (cause == kTraceTooLarge) return "Raise --max-trace-size.";
  if (cause == kTooManyObjects) return "Trace a shorter run, or try --no-host.";
  if (cause == ENOMEM) return "Raise the process's memory limit (ulimit -v).";
  if (cause == EFBIG) return "Raise the process's file size limit (ulimit -f).";
  return "Make room in that folder, or choose another with --output.";
}

}  // namespace gpuleak
