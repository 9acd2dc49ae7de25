// Runs the user's command once for each new error, and never waits for it.
#pragma once

#include <chrono>
#include <deque>

#include "report/model/report.h"

namespace gpuleak {

class LeakNotifier {
 public:
  explicit LeakNotifier(std::string command) : command_(std::move(command)) {}

  void see(const Report& report);

  // Starts and ends commands, and returns what went wrong since the last call.
  std::vector<std::string> tend();
  bool is_busy() const { return !waiting_.empty() || !running_.empty(); }

 private:
  struct Call {
    std::string place, input;
    int pid = 0;
    std::chrono::steady_clock::time_point began;
    bool was_called_slow = false;
  };

  int start(Call& call) const;  // returns 0 or an errno

  std::string command_;
  std::set<std::string> known_;
  std::deque<Call> waiting_;
  std::vector<Call> running_;
};

}  // namespace gpuleak
