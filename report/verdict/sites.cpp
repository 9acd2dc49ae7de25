#include "report/verdict/sites.h"

#include <algorithm>
#include <utility>

namespace gpuleak {
namespace {

double seconds_of(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

}  // namespace

Sites::Sites(const Trace& trace, Ending ending)
    : history_(trace.ledger->history()), points_(count() + 1), timeline_(make_timeline(trace, ending)) {
  for (const Point& point : history_.points())
    if (slot_of_epoch_[point.epoch] != kAfter) points_[point.site].push_back(&point);

  for (SiteId id = 1; id <= count(); ++id) {
    Busy busy;
    uint64_t acquires = 0, most_objects = 0;
    for (const Point* point : points_[id]) {
      const int slot = slot_of_epoch_[point->epoch];
      if (slot == kBefore || point->acquires == 0) continue;
      if (busy.slots++ == 0) busy.first = slot;
      busy.last = slot;
      acquires += point->acquires;
      most_objects = std::max<uint64_t>(most_objects, point->high_objects);
    }
    busy.gives_back = busy.slots >= 3 && acquires >= 5 * most_objects;
    if (busy.slots != 0 && (*this)[id].key.measure == Measure::held) timeline_.sites.push_back(busy);
  }
}

Timeline Sites::make_timeline(const Trace& trace, Ending ending) {
  const Totals& totals = trace.ledger->totals();
  std::vector<Moment> moments;
  Moment next;
  uint64_t last_activity = totals.last_tick_time;
  for (const Epoch& epoch : history_.epochs()) {
    const bool inside = epoch.start >= trace.from && epoch.start <= trace.to;
    slot_of_epoch_.push_back(inside ? static_cast<int>(moments.size()) : epoch.start < trace.from ? kBefore : kAfter);
    if (epoch.start > trace.to) last_activity = std::min(last_activity, epoch.start);
    if (!inside) continue;
    next.seconds = seconds_of(epoch.start);
    moments.push_back(next);
    next.ticks += static_cast<double>(epoch.ticks);
    next.work += static_cast<double>(epoch.work);
    next.steps += static_cast<double>(epoch.steps);
  }
  if (moments.empty()) moments.push_back({.seconds = seconds_of(std::min(trace.from, totals.last_time))});
  next.seconds = std::max(moments.back().seconds, seconds_of(last_activity));
  const double idle = std::max(0.0, seconds_of(std::min(totals.last_time, trace.to)) - next.seconds);
  moments.push_back(next);
  if (ending == Ending::last_activity) return {std::move(moments), idle};
  next.seconds += idle;
  moments.push_back(next);
  return {std::move(moments), 0, idle};
}

// Sites are summed as changes, so that the cost follows their points and not their number times the slots.
Series Sites::series(std::span<const SiteId> sites, Quantity quantity) const {
  Series series(timeline_.slots());
  double level = 0;
  for (const SiteId id : sites) {
    double before = 0;
    bool is_first = true;
    for (const Point* point : points_[id]) {
      const bool bytes = quantity == Quantity::bytes;
      const auto low = static_cast<double>(bytes ? point->low_bytes : point->low_objects);
      const auto high = static_cast<double>(bytes ? point->high_bytes : point->high_objects);
      const auto last = static_cast<double>(bytes ? point->last_bytes : point->last_objects);
      const int slot = slot_of_epoch_[point->epoch];
      // A restarted history begins with what was already held.
      if (std::exchange(is_first, false)) level += before = low;
      if (slot == kBefore) {
        level += last - before;
      } else {
        Sample& sample = series[slot];
        sample.low += low - before;
        sample.high += high - before;
        sample.last += last - before;
        sample.acquires += point->acquires;
        sample.request = std::max(sample.request, point->largest_request);
      }
      before = last;
    }
  }
  for (Sample& sample : series) {
    sample.low += level;
    sample.high += level;
    level = sample.last += level;
  }
  return series;
}

Level Sites::left(SiteId id) const {
  return points_[id].empty() ? Level{} : Level{points_[id].back()->last_objects, points_[id].back()->last_bytes};
}

Level Sites::level_in(SiteId id, size_t slot) const {
  const auto after = std::ranges::upper_bound(points_[id], static_cast<int>(slot), {},
                                              [this](const Point* point) { return slot_of_epoch_[point->epoch]; });
  if (after == points_[id].begin()) return {};
  const Point& point = *after[-1];
  if (slot_of_epoch_[point.epoch] == static_cast<int>(slot)) return {point.high_objects, point.high_bytes};
  return {point.last_objects, point.last_bytes};
}

}  // namespace gpuleak
