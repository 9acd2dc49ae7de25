#include "report/verdict/sites.h"

#include <algorithm>

namespace gpuleak {
namespace {

double seconds_of(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

Busy busy_of(const std::vector<Point>& points) {
  Busy busy;
  uint64_t acquires = 0, most_objects = 0;
  for (const Point& point : points) {
    if (point.epoch == 0 || point.acquires == 0) continue;
    if (busy.slots++ == 0) busy.first = point.epoch - 1;
    busy.last = point.epoch - 1;
    acquires += point.acquires;
    most_objects = std::max<uint64_t>(most_objects, point.high_objects);
  }
  busy.gives_back = busy.slots >= 3 && acquires >= 5 * most_objects;
  return busy;
}

}  // namespace

Sites::Sites(const Trace& trace, Pace pace)
    : history_(trace.ledger->history()), points_(count() + 1), timeline_(make_timeline(trace, pace)) {
  for (Point point : history_.points()) {
    if (slot_of_epoch_[point.epoch] == kAfter) continue;
    point.epoch = slot_of_epoch_[point.epoch] + 1;
    std::vector<Point>& points = points_[point.site];
    if (!points.empty() && points.back().epoch == point.epoch) {
      absorb(points.back(), point);
    } else {
      points.push_back(point);
    }
  }
  for (SiteId id = 1; id <= count(); ++id) {
    const SiteKey& key = (*this)[id].key;
    if (key.measure != Measure::held || (pace == Pace::gpu && traits(key.resource).domain == Domain::host)) continue;
    if (const Busy busy = busy_of(points_[id]); busy.slots != 0) timeline_.sites.push_back(busy);
  }
}

// An epoch in which this pace's clock stood still joins the slot before it.
Timeline Sites::make_timeline(const Trace& trace, Pace pace) {
  const Totals& totals = trace.ledger->totals();
  const uint64_t end = std::min(totals.last_time, trace.to);
  const uint64_t last_tick = std::max(totals.last_tick_time, pace == Pace::host ? totals.last_host_tick_time : 0);
  std::vector<Moment> moments;
  Moment next;
  uint64_t last_slot_end = 0;
  const std::span<const Epoch> epochs = history_.epochs();
  for (const Epoch& epoch : epochs) {
    const uint64_t ticks = epoch.ticks + (pace == Pace::host ? epoch.host_ticks : 0);
    if (epoch.start >= trace.from && epoch.start <= trace.to && (ticks != 0 || pace == Pace::wall)) {
      next.seconds = seconds_of(epoch.start);
      moments.push_back(next);
      next.ticks += pace == Pace::wall ? 0 : static_cast<double>(ticks);
      next.work += static_cast<double>(epoch.work);
      next.steps += static_cast<double>(epoch.steps);
      last_slot_end = &epoch == &epochs.back() ? end : (&epoch)[1].start;
    }
    slot_of_epoch_.push_back(epoch.start > trace.to ? kAfter : static_cast<int>(moments.size()) + kBefore);
  }
  if (moments.empty()) moments.push_back({.seconds = seconds_of(std::min(trace.from, end))});
  next.seconds =
      std::max(moments.back().seconds, seconds_of(pace == Pace::wall ? end : std::min(last_tick, last_slot_end)));
  moments.push_back(next);
  if (pace == Pace::wall) return Timeline::of_wall_time(std::move(moments));
  return {std::move(moments), std::max(0.0, seconds_of(end) - next.seconds)};
}

// Sites are summed as changes, so that the cost follows their points and not their number times the slots.
Series Sites::series(std::span<const SiteId> sites, Quantity quantity) const {
  Series series(timeline_.slots());
  const bool bytes = quantity == Quantity::bytes;
  double level = 0;
  for (const SiteId id : sites) {
    double before = 0;
    for (const Point& point : points_[id]) {
      const auto low = static_cast<double>(bytes ? point.low_bytes : point.low_objects);
      const auto high = static_cast<double>(bytes ? point.high_bytes : point.high_objects);
      const auto last = static_cast<double>(bytes ? point.last_bytes : point.last_objects);
      // A restarted history begins with what was already held.
      if (&point == points_[id].data()) level += before = point.epoch == 0 ? last : low;
      if (point.epoch == 0) continue;
      Sample& sample = series[point.epoch - 1];
      sample.low += low - before;
      sample.high += high - before;
      sample.last += last - before;
      sample.acquires += point.acquires;
      sample.request = std::max(sample.request, point.largest_request);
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

SiteId Sites::meter(Meter meter, int8_t device) const {
  const SiteId id =
      history_.find_site({.measure = Measure::meter, .device = device, .detail = static_cast<uint8_t>(meter)});
  return points_[id].empty() ? 0 : id;
}

const Point* Sites::point_by(SiteId id, size_t slot) const {
  const auto after = std::ranges::upper_bound(points_[id], slot + 1, {}, &Point::epoch);
  return after == points_[id].begin() ? nullptr : &after[-1];
}

Level Sites::left(SiteId id) const { return level_after(id, timeline_.slots()); }

Level Sites::level_after(SiteId id, size_t slot) const {
  const Point* point = point_by(id, slot);
  return point == nullptr ? Level{} : Level{point->last_objects, point->last_bytes};
}

Level Sites::level_in(SiteId id, size_t slot) const {
  const Point* point = point_by(id, slot);
  return point != nullptr && point->epoch == slot + 1 ? Level{point->high_objects, point->high_bytes}
                                                      : level_after(id, slot);
}

}  // namespace gpuleak
