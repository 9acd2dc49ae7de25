// The few walks of Python's objects that are worth keeping, with their addresses joined to sites.
#pragma once

#include <map>
#include <vector>

#include "format/walk.h"

namespace gpuleak {

struct Walk : WalkRecord {
  std::vector<StepRecord> steps;
  std::map<std::pair<SiteId, StepId>, HeldRecord> held;

  const StepRecord& step(StepId id) const { return steps[id - 1]; }
  uint64_t bytes_reached() const;
};

struct Walks {
  std::vector<Walk> kept;                // the oldest first
  std::map<uint64_t, uint64_t> growers;  // a stack for each container

  // Keeps the latest two, the latest whole one, the latest after a failure, and the one that reached the most.
  void begin(const WalkRecord& record);
  bool add(const StepRecord& step);
  bool add(const HeldRecord& held);
  void renumber_sites(std::span<const SiteId> new_ids);
};

}  // namespace gpuleak
