// The traces that make up one job, on however many hosts.
#pragma once

#include "report/read/launch_record.h"
#include "report/read/trace.h"

namespace gpuleak {

struct Job {
  std::vector<TraceHead> traces;  // oldest first
  std::vector<LaunchRecord> launches;
  size_t earlier_runs = 0;  // that share a folder with it, and were left out

  uint64_t started_unix_ns() const;
};

// Each path is a folder or a single trace. Where a folder was used for one run after another, the last one is meant.
Job find_job(const std::vector<std::filesystem::path>& paths);

bool holds_a_job(const std::filesystem::path& folder);
std::string this_host();

// What one launcher started, whatever else the folder holds.
Job find_job(const std::filesystem::path& folder, const LaunchRecord& launch);

}  // namespace gpuleak
