// Runs one family with one seed through the reporter, and holds the result against the truth.
#pragma once

#include <optional>

#include "tests/corpus/families.h"

namespace gpuleak::corpus {

struct Score {
  std::string setting;
  bool called_leak = false, undecided = false;
  bool found = false;                                // exactly one error, and in the right place
  std::optional<bool> live_is_right, rate_is_right;  // where found, and where there is such a figure
};

Score score(const Family& family, uint64_t seed);

}  // namespace gpuleak::corpus
