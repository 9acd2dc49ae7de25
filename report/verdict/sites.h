// A trace's history, as series that the rules can judge.
#pragma once

#include <span>

#include "report/read/trace.h"
#include "report/verdict/timeline.h"

namespace gpuleak {

enum class Quantity { objects, bytes };

// Where the judged stretch ends.
enum class Ending {
  last_activity,  // a leak in a loop is no less a leak for the idle time after it
  end_of_process,
};

class Sites {
 public:
  Sites(const Trace& trace, Ending ending);

  const Timeline& timeline() const { return timeline_; }
  size_t count() const { return history_.sites().size(); }
  const Site& operator[](SiteId id) const { return history_.sites()[id - 1]; }

  Series series(std::span<const SiteId> sites, Quantity quantity) const;
  Series series(SiteId site, Quantity quantity) const { return series({&site, 1}, quantity); }

  // When the judged stretch ends, after any teardown.
  Level left(SiteId id) const;
  Level level_in(SiteId id, size_t slot) const;

 private:
  static constexpr int kBefore = -1, kAfter = INT32_MAX;

  Timeline make_timeline(const Trace& trace, Ending ending);

  const History& history_;
  std::vector<int> slot_of_epoch_;
  std::vector<std::vector<const Point*>> points_;  // by site
  Timeline timeline_;
};

}  // namespace gpuleak
