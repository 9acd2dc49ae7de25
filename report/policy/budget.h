// How much each process may grow before its leaks are errors.
#pragma once

#include "report/model/report.h"

namespace gpuleak {

class Budget {
 public:
  // SIZE, SIZE/step or SIZE/hour. Throws on anything else.
  explicit Budget(const std::string& typed);

  // A budget says how much growth is too much, so under one a creep counts as a leak.
  void take_creep(Report& report) const;
  void apply(Report& report) const;

 private:
  enum class Per { run, step, hour };

  std::optional<double> growth_of(const Finding& finding) const;

  double bytes_ = 0;
  Per per_ = Per::run;
};

}  // namespace gpuleak
