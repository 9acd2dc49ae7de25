// Notices processes of the job that the library did not get into. They leave no trace, so only the launcher can.
#pragma once

#include "report/read/launch_record.h"

namespace gpuleak {

class UntracedWatch {
 public:
  explicit UntracedWatch(int root);

  // Returns the nanoseconds until it is next due. It looks ever more rarely as the run ages.
  uint64_t look_if_due();

  std::vector<Gap> gaps(const std::filesystem::path& folder, const LaunchRecord& launch) const;

 private:
  struct Suspect {
    std::string name, executable;
    uint64_t first_seen = 0, last_seen = 0;
    bool has_driver = false, has_library = false;
  };

  void look_at(int pid, uint64_t now);

  int root_;
  uint64_t started_, due_;
  std::map<int, Suspect> suspects_;
};

}  // namespace gpuleak
