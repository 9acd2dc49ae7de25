// A pool or buffer that steps up whenever a request sets a record.
#include <algorithm>
#include <set>

#include "report/verdict/cause.h"

namespace gpuleak {
namespace {

// A buffer that is regrown by a fixed amount sets a record each time too. Chance records beat the last by any margin.
bool rises_evenly(const std::vector<RecordRequest>& steps) {
  std::vector<uint64_t> margins;
  // The first request may be a starting size. It is left out unless one margin would be all that is left.
  for (size_t index = steps.size() > 3 ? 2 : 1; index < steps.size(); ++index)
    margins.push_back(steps[index].request_bytes - steps[index - 1].request_bytes);
  return std::ranges::max(margins) <= 2 * std::ranges::min(margins);
}

// The buffer that a new one replaces may be freed in a later slot, before the next call.
uint64_t held_after(const Series& bytes, size_t slot, const Clock& clock) {
  double held = bytes[slot].last > bytes[slot].low ? bytes[slot].last : bytes[slot].high;
  for (size_t next = slot + 1;
       next <= std::max(clock.last_busy_slot(), slot + 1) && next < bytes.size() && bytes[next].acquires == 0; ++next) {
    if (bytes[next].last >= static_cast<double>(bytes[slot].request)) held = std::min(held, bytes[next].last);
    if (clock.between(next, next + 1, &Moment::calls) > 0) break;
  }
  return static_cast<uint64_t>(held);
}

}  // namespace

std::vector<RecordRequest> high_water_steps(const Series& bytes, const Clock& clock) {
  constexpr size_t kFewest = 3, kMost = 32;  // n random requests set about ln n records
  constexpr size_t kFewByChance = 10;
  constexpr double kLeastStep = 0.01;  // of the mark; small blocks beside one large table are no steps of it
  std::vector<RecordRequest> steps;
  std::vector<double> positions;
  std::set<uint64_t> sizes;
  double peak = 0, kept_for = 0;
  uint64_t record = 0;
  size_t at_records = 0;
  for (size_t slot = 0; slot < bytes.size(); ++slot) {
    const Sample& sample = bytes[slot];
    if (sample.high > peak && static_cast<double>(sample.request) > kLeastStep * peak) {
      steps.push_back({clock[slot].seconds, sample.request, held_after(bytes, slot, clock)});
      positions.push_back(clock[slot].position);
      sizes.insert(sample.request);
      at_records += sample.request > record ? 1 : 0;
    }
    peak = std::max(peak, sample.high);
    record = std::max(record, sample.request);
    // A temporary sets records too, but is not kept.
    if (peak > 0 && (sample.acquires == 0 ? sample.high : sample.last) >= peak / 3)
      kept_for += clock[slot + 1].position - clock[slot].position;
  }
  if (steps.size() < kFewest || steps.size() > kMost) return {};

  uint64_t acquires = 0;
  for (const Sample& sample : bytes) acquires += sample.acquires;
  const double first = positions.front(), rest = 1 - first;
  const bool by_records = at_records >= 0.7 * steps.size() || (sizes.size() == steps.size() && steps.size() >= 5);
  const bool only_when_needed = acquires <= 4 * steps.size();
  // With nothing else in the run, the long waits between late records are cut as pauses, so plain time is asked too.
  const size_t middle = (steps.size() - 1) / 2;
  const double seconds = clock.end().seconds - steps.front().seconds;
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
