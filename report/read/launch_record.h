// What `gpuleak run` knows and the traces cannot: how the command ended, which processes were never traced, and their
// resident memory.
#pragma once

#include <array>
#include <filesystem>

#include "report/model/report.h"

namespace gpuleak {

inline constexpr std::string_view kLaunchSuffix = ".launch.json";

struct WatchedProcess {
  using Reading = std::array<uint64_t, 4>;  // the Unix time in nanoseconds, then a HostMemory

  int pid = 0, parent = 0;
  bool forked = false;
  std::vector<std::string> command;
  std::vector<Reading> readings;
};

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
  std::vector<WatchedProcess> watched;
  std::optional<uint64_t> memory_limit, memory_free;
  uint64_t oom_kills = 0;  // in the job's cgroup
};

LaunchRecord read_launch_record(const std::filesystem::path& path);

// The job must not fail for want of this file, so this only says whether it was written.
bool write_launch_record(const std::filesystem::path& folder, const LaunchRecord& launch);

}  // namespace gpuleak
