// Each site's level over time, in bounded space.
//
// The run is cut into epochs that are short on two clocks: time, and ticks (acquires, steps and GPU work). So a burst
// keeps its shape beside a long calm stretch, and an idle hour costs one epoch. When there are too many, neighbours are
// merged; a point keeps its lowest and highest level through any merge, which is all that a verdict needs.
#pragma once

#include <span>

#include "runtime/format/checkpoint.h"
#include "runtime/support/page_map.h"

namespace gpuleak {

class History {
 public:
  // Epochs are merged until each covers at most about this share of the run, on either clock.
  static constexpr uint64_t kResolution = 128;
  static constexpr size_t kMaxEpochs = 4 * kResolution + 32;

  explicit History(Totals& totals) : totals_(totals) {}

  // Room for one event's new sites, and for every site to move in it.
  [[nodiscard]] bool make_room();

  void tick(uint64_t time, uint64_t work, bool is_step);
  SiteId site_for(const SiteKey& key);
  void change(SiteId id, int64_t objects, int64_t bytes);
  void note_request(SiteId id, uint64_t bytes);

  // Forgets how the levels came about; each site starts again from what it holds now.
  void restart(uint64_t time);

  Site& site(SiteId id) { return sites_[id - 1]; }
  std::span<const Site> sites() const { return sites_.view(); }
  std::span<const Epoch> epochs() const { return epochs_.view(); }
  std::span<const Point> points() const { return points_.view(); }

  bool restore(const Site& site);
  bool restore(const Epoch& epoch);
  bool restore(const Point& point);

 private:
  Point& open_point(SiteId id);
  void merge_epochs(uint64_t now);

  Totals& totals_;
  PageVector<Site> sites_;
  PageVector<uint32_t> latest_point_;  // for each site, 1 + its index in points_
  PageMap<SiteKey> site_ids_;
  PageVector<Epoch> epochs_;
  PageVector<uint32_t> merged_into_;
  PageVector<Point> points_;  // in order of epoch
};

}  // namespace gpuleak
