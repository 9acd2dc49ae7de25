// Which leaks of one report are in another, and whether they grow faster there.
#pragma once

#include "report/model/report.h"

namespace gpuleak {

enum class Change { added, faster, slower, same, fixed };

struct Comparison {
  Change change;
  const Finding *before, *after;  // one is null if it was added or fixed
  double ratio = 1;
  bool per_step = false;
};

// Never per second, which would measure the machine. Each process's finding is set against the worst with its id.
std::vector<Comparison> compare_leaks(const Report& before, const Report& after);

}  // namespace gpuleak
