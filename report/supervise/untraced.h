// Notices processes of the job that the library did not get into. They leave no trace, so only the launcher can.
#pragma once

#include "report/read/launch_record.h"
#include "report/supervise/descendants.h"

namespace gpuleak {

class UntracedWatch {
 public:
  explicit UntracedWatch(int root);

  void look(const std::vector<Descendant>& processes);
  std::vector<Gap> gaps(const std::filesystem::path& folder, const LaunchRecord& launch) const;

 private:
  struct Suspect {
    std::string name, executable;
    uint64_t first_seen = 0, last_seen = 0;
    bool has_driver = false;
    bool has_library = false;  // but no trace
  };

  void look_at(const Descendant& process, uint64_t now);
  bool hides_work(const Suspect& suspect) const;

  int root_;
  uint64_t started_;
  std::map<int, std::string> traced_;  // with the program that each was running
  std::map<int, Suspect> suspects_;
};

}  // namespace gpuleak
