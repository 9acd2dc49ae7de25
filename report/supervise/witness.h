// A signal does not say whether it was sent to one process or to its whole group. A second process in the group does:
// what it got too, the job has got as well.
#pragma once

#include <vector>

#include "report/supervise/helper.h"

namespace gpuleak {

class Witness {
 public:
  // Every signal must be blocked.
  Witness(pid_t job, const std::vector<std::string>& command);

  int socket() const { return helper_.socket(); }

  // The signals that it has reported since the last call.
  std::vector<int> take_reported();

  // The same, but with every signal that it has been sent so far.
  std::vector<int> take_all();

 private:
  void receive(std::vector<int>& signals, uint64_t nanoseconds);

  Helper helper_;
  size_t unanswered_ = 0;
};

}  // namespace gpuleak
