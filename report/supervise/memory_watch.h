// Reads the job's resident memory from outside, because a forked worker may make no hooked call for minutes.
#pragma once

#include "report/read/launch_record.h"
#include "report/supervise/descendants.h"

namespace gpuleak {

class MemoryWatch {
 public:
  explicit MemoryWatch(LaunchRecord& launch);

  void look(const std::vector<Descendant>& processes);
  void count_oom_kills();

 private:
  void read_limit();
  uint64_t oom_kills() const;

  LaunchRecord& launch_;
  std::filesystem::path cgroup_;
  uint64_t earlier_oom_kills_;
};

}  // namespace gpuleak
