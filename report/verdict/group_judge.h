// Judges any group of one layer's sites as a whole: the shape of its growth, the facts around that, and its kind.
#pragma once

#include <array>

#include "report/verdict/cause.h"

namespace gpuleak {

class GroupJudge {
 public:
  GroupJudge(Inquiry& inquiry, const Layer& layer);

  const Clock& clock() const { return clock_; }
  Loops& loops() const { return loops_; }

  // `line` is all the sites that the group was taken from.
  Cause judge(const Group& group, const Group& line);
  Cause measured(Cause cause) const;

  // Set-up, too, takes something from one caller after another, but does not come back to them.
  bool comes_back(const Cause& cause, size_t depth) const;

 private:
  bool counts_running_threads() const;
  Reason weigh_quiet_end(const Cause& cause) const;
  void keep_pile_of_cell(Cause& cause, const Series& series, double piled) const;
  Circumstances circumstances(const Group& group, const Group& line, const Estimate& growth, const Series& series);
  Group with_same_callers(const Group& group, const Group& line) const;
  bool only_replaces_others(const Estimate& growth, const Series& own) const;

  Inquiry& inquiry_;
  Profile& profile_;
  const Sites& sites_;
  const Layer& layer_;
  const Group all_;
  const Clock& clock_;
  Loops& loops_;
  const bool is_sized_;
  const std::array<Series, 2> totals_;   // by Quantity
  Quantity quantity_ = Quantity::bytes;  // that decided the latest judgement
};

}  // namespace gpuleak
