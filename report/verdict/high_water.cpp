#include "report/verdict/high_water.h"

#include <algorithm>
#include <set>

namespace gpuleak {
namespace {

// A buffer that is regrown by a fixed amount sets a record each time too. Chance records beat the last by any margin.
bool rises_evenly(const std::vector<RecordRequest>& steps) {
  std::vector<uint64_t> margins;
  for (size_t index = 2; index < steps.size(); ++index)
    margins.push_back(steps[index].request_bytes - steps[index - 1].request_bytes);
  return std::ranges::max(margins) <= 2 * std::ranges::min(margins);
}

}  // namespace

std::vector<RecordRequest> high_water_steps(const Series& bytes, const Timeline& timeline) {
  constexpr size_t kFewest = 3, kMost = 32;  // n random requests set about ln n records
  constexpr size_t kFewByChance = 10;
  std::vector<RecordRequest> steps;
  std::vector<double> positions;
  std::set<uint64_t> sizes;
  double peak = 0, kept_for = 0;
  uint64_t record = 0;
  size_t at_records = 0;
  for (size_t slot = 0; slot < bytes.size(); ++slot) {
    const Sample& sample = bytes[slot];
    if (sample.high > peak && sample.request != 0) {
      steps.push_back({timeline[slot].seconds, sample.request,
                       static_cast<uint64_t>(sample.last > sample.low ? sample.last : sample.high)});
      positions.push_back(timeline[slot].share());
      sizes.insert(sample.request);
      at_records += sample.request > record ? 1 : 0;
    }
    peak = std::max(peak, sample.high);
    record = std::max(record, sample.request);
    // A temporary sets records too, but is not kept.
    if (peak > 0 && (sample.acquires == 0 ? sample.high : sample.last) >= peak / 3)
      kept_for += timeline[slot + 1].share() - timeline[slot].share();
  }
  if (steps.size() < kFewest || steps.size() > kMost) return {};

  uint64_t acquires = 0;
  for (const Sample& sample : bytes) acquires += sample.acquires;
  const double first = positions.front(), rest = 1 - first;
  const bool by_records = at_records >= 0.7 * steps.size() || (sizes.size() == steps.size() && steps.size() >= 5);
  const bool only_when_needed = acquires <= 4 * steps.size();
  // With nothing else in the run, the long waits between late records are cut as pauses, so plain time is asked too.
  const size_t middle = (steps.size() - 1) / 2;
  const double seconds = timeline.end().seconds - steps.front().seconds;
  const bool ever_rarer =
      positions[middle] - first <= 0.3 * rest ||
      (at_records == steps.size() && !rises_evenly(steps) &&
       (steps.size() <= kFewByChance || steps[middle].seconds - steps.front().seconds <= 0.3 * seconds));
  const bool beyond_set_up =
      positions.back() - first >= 0.02 * rest && steps.back().seconds - steps.front().seconds >= 0.005;
  return by_records && only_when_needed && ever_rarer && beyond_set_up && kept_for >= 0.8 * rest
             ? steps
             : std::vector<RecordRequest>();
}

}  // namespace gpuleak
