// The job's resident memory, and the limits on it.
#pragma once

#include "report/read/launch_record.h"
#include "report/supervise/descendants.h"

namespace gpuleak {

class MemoryWatch {
 public:
  explicit MemoryWatch(LaunchRecord& launch);

  void look(const std::vector<Descendant>& processes);
  void save(const std::filesystem::path& folder) const;
  void count_oom_kills();

 private:
  void read_limit();
  uint64_t oom_kills() const;

  LaunchRecord& launch_;
  MemoryLog log_;
  std::vector<std::filesystem::path> cgroups_;
  uint64_t earlier_oom_kills_;
};

}  // namespace gpuleak
