// The traces that make up one job, on however many hosts.
#pragma once

#include "report/read/launch_record.h"
#include "report/read/trace.h"

namespace gpuleak {

struct Job {
  std::vector<TraceHead> traces;  // oldest first
  std::vector<LaunchRecord> launches;
  std::vector<Gap> gaps;  // files that it should have, and has not
  std::vector<std::string> remarks;

  uint64_t started_unix_ns() const;
};

// Each path is a folder or a single trace. Where one command was run into a folder again, the last run is meant.
Job find_job(const std::vector<std::filesystem::path>& paths);

std::string this_host();
std::string this_system();  // the distribution, the kernel and the processor

// What one launcher started, whatever else the folder holds.
Job find_job(const std::filesystem::path& folder, const LaunchRecord& launch);

}  // namespace gpuleak
