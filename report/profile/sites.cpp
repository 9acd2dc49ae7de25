#include "report/profile/sites.h"

#include <algorithm>

namespace gpuleak {

Sites::Sites(const Trace& trace) : history_(trace.ledger->history()), points_(count() + 1), initial_(count() + 1) {
  const std::span<const Epoch> epochs = history_.epochs();
  const auto first = std::ranges::lower_bound(epochs, trace.from, {}, &Epoch::began_ns);
  slots_.assign(first, std::max(first, std::ranges::upper_bound(epochs, trace.to, {}, &Epoch::began_ns)));
  const auto skipped = static_cast<uint32_t>(first - epochs.begin());
  std::vector<uint32_t> counts(points_.size());
  for (const Point& point : history_.points()) ++counts[point.site];
  for (size_t id = 0; id < points_.size(); ++id) points_[id].reserve(counts[id]);
  for (Point point : history_.points()) {
    if (point.epoch < skipped) {
      initial_[point.site] = {point.last_objects, point.last_bytes};
    } else if ((point.epoch -= skipped) < slots_.size()) {
      // A restarted history begins with what was already held.
      if (point.epoch + skipped == 0) initial_[point.site] = {point.low_objects, point.low_bytes};
      points_[point.site].push_back(point);
    }
  }
  if (slots_.empty()) slots_.push_back({.began_ns = std::min(trace.from, trace.ledger->totals().last_time)});
}

// Sites are summed as changes, so that the cost follows their points and not their number times the slots.
Series Sites::series(std::span<const SiteId> sites, Quantity quantity) const {
  Series series(slots_.size());
  const auto pick = [quantity](uint64_t objects, uint64_t bytes) {
    return static_cast<double>(quantity == Quantity::bytes ? bytes : objects);
  };
  double level = 0;
  for (const SiteId id : sites) {
    double before = pick(initial_[id].objects, initial_[id].bytes);
    level += before;
    for (const Point& point : points_[id]) {
      Sample& sample = series[point.epoch];
      sample.low +=
          pick(point.low_objects, point.low_bytes) - std::min(before, pick(point.last_objects, point.last_bytes));
      sample.high += pick(point.high_objects, point.high_bytes) - before;
      sample.last += pick(point.last_objects, point.last_bytes) - before;
      sample.acquires += point.acquires;
      sample.request = std::max(sample.request, point.largest_request);
      before = pick(point.last_objects, point.last_bytes);
    }
  }
  for (Sample& sample : series) {
    // What one site gives up and another takes over within a slot is no dip.
    sample.low += level + std::min(0.0, sample.last);
    sample.high += level;
    level = sample.last += level;
  }
  return series;
}

uint64_t Sites::acquires(SiteId id, size_t first_slot, size_t last_slot) const {
  uint64_t count = 0;
  for (const Point& point : points_[id])
    count += point.epoch >= first_slot && point.epoch <= last_slot ? point.acquires : 0;
  return count;
}

SiteId Sites::meter(Meter meter, int8_t device, PoolId pool) const {
  const SiteId id = history_.find_site({.measure = Measure::meter, .device = device, .meter = meter, .pool = pool});
  return points_[id].empty() && initial_[id] == Level{} ? 0 : id;
}

Level Sites::before(SiteId id, size_t slot) const {
  const auto next = std::ranges::lower_bound(points_[id], slot, {}, &Point::epoch);
  return next == points_[id].begin() ? initial_[id] : Level{next[-1].last_objects, next[-1].last_bytes};
}

Level Sites::most_in(SiteId id, size_t slot) const {
  const auto point = std::ranges::lower_bound(points_[id], slot, {}, &Point::epoch);
  return point != points_[id].end() && point->epoch == slot ? Level{point->high_objects, point->high_bytes}
                                                            : before(id, slot);
}

}  // namespace gpuleak
