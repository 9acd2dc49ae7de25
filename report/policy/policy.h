// What the user asked to fail on, and from that the verdict and the exit status.
#pragma once

#include <set>

#include "report/policy/budget.h"

namespace gpuleak {

inline constexpr int kLeakStatus = 23, kInconclusiveStatus = 24, kOwnFailureStatus = 125;

class Policy {
 public:
  // Both take lists as typed, and throw on a word that they do not know.
  void fail_on(const std::vector<std::string>& words);
  void require(const std::vector<std::string>& words);

  // These throw on a bad size or file.
  void set_budget(const std::string& typed) { budget_.emplace(typed); }
  void read_baseline(const std::string& path);
  void read_suppressions(const std::string& path);

  const std::vector<Suppression>& suppressions() const { return suppressions_; }

  // Sets the verdict and the gate.
  void apply(Report& report) const;

 private:
  std::set<std::string> fail_on_ = Gate{}.fail_on;
  std::set<std::string> required_;
  std::optional<Budget> budget_;
  std::optional<Report> baseline_;
  std::vector<Suppression> suppressions_;
};

}  // namespace gpuleak
