// What `gpuleak run` knows and the traces cannot: how the command ended, and which processes were never traced.
#pragma once

#include <filesystem>

#include "report/model/report.h"

namespace gpuleak {

inline constexpr std::string_view kLaunchSuffix = ".launch.json";

struct LaunchRecord {
  uint64_t run = 0;
  std::string host;
  int pid = 0;
  std::optional<int> rank;
  std::vector<std::string> command;
  uint64_t started_unix_ns = 0;
  std::optional<uint64_t> ended_unix_ns;
  std::optional<int> status;  // as a shell gives it
  std::vector<Gap> gaps;
};

LaunchRecord read_launch_record(const std::filesystem::path& path);

// The job must not fail for want of this file, so this only says whether it was written.
bool write_launch_record(const std::filesystem::path& folder, const LaunchRecord& launch);

}  // namespace gpuleak
