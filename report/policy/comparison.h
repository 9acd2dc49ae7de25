// Which leaks of one report are in another, and whether they grow faster there.
#pragma once

#include "report/model/report.h"

namespace gpuleak {

enum class Change { added, faster, slower, moved, same, fixed, unknown };

struct Comparison {
  Change change;
  const Finding *before, *after;  // one is null if it was added, or is no longer found
  double ratio = 1;
  const char* basis = "over the run";
  const Holding* newcomer = nullptr;  // another line's leak that was grouped with this one only later
  const Finding* pile = nullptr;      // of the new run, at the line of a leak that is no longer an error
};

// Why a leak that this run does not have may be there all the same.
std::optional<std::string> why_unproven(const Report& report);

// Never per second, which would measure the machine. Each process's finding is set against the worst like it.
std::vector<Comparison> compare_leaks(const Report& before, const Report& after);

}  // namespace gpuleak
