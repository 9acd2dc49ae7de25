// When each slot of a run began. It is for display, and for joining readings to slots.
#pragma once

#include "report/growth/series.h"

namespace gpuleak {

class Timeline {
 public:
  // `seconds` has at least one, in order.
  Timeline(std::vector<double> seconds, double ended) : axis_{std::move(seconds)} {
    axis_.before.push_back(std::max(ended, axis_.before.back()));
  }

  double operator[](size_t slot) const { return axis_.before[slot]; }
  double end() const { return axis_.before.back(); }
  size_t slots() const { return axis_.slots(); }
  const Axis& as_axis() const { return axis_; }

  // The last slot that began at or before then.
  size_t slot_at(double second) const {
    return std::upper_bound(axis_.before.begin() + 1, axis_.before.end() - 1, second) - axis_.before.begin() - 1;
  }

 private:
  Axis axis_;
};

}  // namespace gpuleak
