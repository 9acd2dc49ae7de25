// A trace's history in the judged stretch, as series. Each epoch of that stretch is a slot.
#pragma once

#include <span>

#include "report/growth/series.h"
#include "report/read/trace.h"

namespace gpuleak {

enum class Quantity { objects, bytes };
using Group = std::vector<SiteId>;

class Sites {
 public:
  explicit Sites(const Trace& trace);

  std::span<const Epoch> slots() const { return slots_; }
  SiteId count() const { return static_cast<SiteId>(history_.sites().size()); }
  const Site& operator[](SiteId id) const { return id == 0 ? kNoSite : history_.sites()[id - 1]; }

  Series series(std::span<const SiteId> sites, Quantity quantity) const;
  Series series(SiteId site, Quantity quantity) const { return series({&site, 1}, quantity); }

  // Each has its slot in place of an epoch.
  std::span<const Point> points(SiteId id) const { return points_[id]; }
  uint64_t acquires(SiteId id, size_t first_slot = 0, size_t last_slot = SIZE_MAX) const;

  // 0 if there is no such meter.
  SiteId meter(Meter meter, int8_t device, PoolId pool = 0) const;

  Level before(SiteId id, size_t slot) const;
  Level after(SiteId id, size_t slot) const { return before(id, slot + 1); }
  Level most_in(SiteId id, size_t slot) const;
  Level left(SiteId id) const { return before(id, slots_.size()); }  // after any teardown

 private:
  static constexpr Site kNoSite{};

  const History& history_;
  std::vector<Epoch> slots_;  // never empty
  std::vector<std::vector<Point>> points_;
  std::vector<Level> initial_;
};

}  // namespace gpuleak
