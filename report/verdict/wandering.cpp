// Tells a level that only wanders, as a queue's or a collector's does, from one that climbs.
#include <algorithm>
#include <array>
#include <cmath>

#include "report/verdict/estimate.h"

namespace gpuleak {
namespace {

// The lowest level in each window, which leaves temporaries out.
class Troughs {
 public:
  Troughs(const Series& series, const Clock& clock, size_t from, size_t to, double window) {
    for (size_t slot = from; slot < to;) {
      const size_t next = std::max(clock.slot_at(clock[slot].position + window) + 1, slot + 1);
      if (next > to && !levels_.empty()) break;  // a short window may hold no trough
      levels_.push_back(
          std::ranges::min_element(series.begin() + slot, series.begin() + std::min(next, to), {}, &Sample::low)->low);
      slot = next;
    }
  }

  int falls() const {
    int falls = 0;
    for (size_t index = 1; index < levels_.size(); ++index) falls += levels_[index] < levels_[index - 1] ? 1 : 0;
    return falls;
  }

  double largest_fall() const {
    double highest = 0, largest = 0;
    for (const double level : levels_) {
      highest = std::max(highest, level);
      largest = std::max(largest, highest - level);
    }
    return largest;
  }

  // Student's t of the changes from window to window, against a bar that a random walk seldom clears.
  bool climb_steadily() const {
    const double count = static_cast<double>(levels_.size()) - 1;
    if (count < 3) return false;
    const double mean = (levels_.back() - levels_.front()) / count;
    double squares = 0;
    for (size_t index = 1; index < levels_.size(); ++index)
      squares += std::pow(levels_[index] - levels_[index - 1] - mean, 2);
    return mean > (4.5 + 60 / (count * count)) * std::sqrt(squares / (count - 1) / count);
  }

 private:
  std::vector<double> levels_;
};

}  // namespace

bool only_wanders(const Series& series, const Estimate& growth, const Dips& dips, const Clock& clock) {
  constexpr double kOverFalls = 2.5, kWellOverFalls = 4, kFarOverFalls = 12, kOverTooth = 1.5;
  if (!dips.any) return false;
  const size_t end = growth.floor.levels.size() - 1;
  const double span = clock[end].position - clock[growth.warm].position;
  const double grown = growth.floor.at(growth.last) - growth.floor.before(growth.warm);

  // A sawtooth's last tooth may be its longest.
  if (clock[growth.last].position - clock[growth.warm].position < kOverTooth * dips.longest) return true;

  // So may a pass that has piled up as much before, kept it for a while, and let it go.
  for (size_t slot = 0, from = 0; 4 * (growth.floor.at(slot) - growth.floor.before(growth.first)) < growth.grown();
       ++slot) {
    if (2 * (series[slot].low - growth.floor.at(slot)) < growth.grown()) from = slot + 1;
    if (from <= slot && clock.between(from, slot + 1) > kParameters.least_of_run) return true;
  }

  // One or two falls are events, such as the end of a load. More are the site's habit.
  const Troughs whole_run(series, clock, 0, end, 1.0 / 64);
  if (whole_run.falls() == 0 || (whole_run.falls() <= 2 && (dips.longest < 0.03 || growth.windows_risen >= 15)))
    return grown <= kOverFalls * Troughs(series, clock, growth.warm, end, span / 16).largest_fall();
  if (grown > kFarOverFalls * whole_run.largest_fall()) return false;
  // A walk stays away from its floor for long. Noise on top of a leak keeps coming back to it.
  if (dips.longest < span / 5 && grown > kWellOverFalls * whole_run.largest_fall() && growth.windows_risen >= 10)
    return false;
  return std::ranges::none_of(
      std::array{span / 16, span / 8, std::max(span / 32, 1.05 * dips.longest)},
      [&](double window) { return Troughs(series, clock, growth.warm, end, window).climb_steadily(); });
}

}  // namespace gpuleak
