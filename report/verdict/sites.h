// A trace's history, as series that the rules can judge.
#pragma once

#include <span>

#include "report/read/trace.h"
#include "report/verdict/timeline.h"

namespace gpuleak {

enum class Quantity { objects, bytes };

// What moves a timeline on.
enum class Pace {
  gpu,   // GPU and thread activity; a leak in a loop is no less a leak for the idle time after it
  host,  // that, and host allocations
  wall,  // time alone, to the end of the process
};

class Sites {
 public:
  Sites(const Trace& trace, Pace pace);

  const Timeline& timeline() const { return timeline_; }
  size_t count() const { return history_.sites().size(); }
  const Site& operator[](SiteId id) const { return id == 0 ? kNoSite : history_.sites()[id - 1]; }

  Series series(std::span<const SiteId> sites, Quantity quantity) const;
  Series series(SiteId site, Quantity quantity) const { return series({&site, 1}, quantity); }

  size_t slots_active(SiteId id) const { return points_[id].size(); }

  // 0 if there is no such meter.
  SiteId meter(Meter meter, int8_t device) const;

  // When the judged stretch ends, after any teardown.
  Level left(SiteId id) const;
  Level level_in(SiteId id, size_t slot) const;  // the most
  Level level_after(SiteId id, size_t slot) const;

 private:
  static constexpr Site kNoSite{};
  static constexpr int kBefore = -1, kAfter = INT32_MAX;

  const Point* point_by(SiteId id, size_t slot) const;
  Timeline make_timeline(const Trace& trace, Pace pace);

  const History& history_;
  std::vector<int> slot_of_epoch_;
  std::vector<std::vector<Point>> points_;  // by site, with 1 + the slot in place of the epoch; 0 is before the first
  Timeline timeline_;
};

}  // namespace gpuleak
