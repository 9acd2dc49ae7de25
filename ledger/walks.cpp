#include "ledger/walks.h"

#include <algorithm>
#include <set>

namespace gpuleak {

uint64_t Walk::bytes_reached() const {
  uint64_t bytes = 0;
  for (const auto& [key, part] : held) bytes += part.step != 0 ? part.level.bytes : 0;
  return bytes;
}

void Walks::begin(const WalkRecord& record) {
  const auto fullest = std::ranges::max_element(kept, {}, &Walk::bytes_reached);
  const auto failure = std::find_if(kept.rbegin(), kept.rend(), [](const Walk& walk) { return walk.after_failure; });
  const auto whole = std::find_if(kept.rbegin(), kept.rend(), [](const Walk& walk) { return walk.is_whole; });
  std::vector<Walk> left;
  std::set<uint64_t> containers;
  for (auto walk = kept.begin(); walk != kept.end(); ++walk) {
    if (kept.end() - walk > 2 && walk != fullest && walk + 1 != failure.base() && walk + 1 != whole.base()) continue;
    for (const StepRecord& step : walk->steps) containers.insert(step.address);
    left.push_back(std::move(*walk));
  }
  std::erase_if(growers, [&containers](const auto& entry) { return !containers.contains(entry.first); });
  kept = std::move(left);
  kept.push_back({record});
}

bool Walks::add(const StepRecord& step) {
  if (kept.empty() || step.parent > kept.back().steps.size() || step.edge > Edge::unnamed ||
      (step.parent == 0) != is_root(step.edge))
    return false;
  kept.back().steps.push_back(step);
  return true;
}

bool Walks::add(const HeldRecord& held) {
  if (kept.empty() || held.step > kept.back().steps.size()) return false;
  HeldRecord& sum = kept.back().held[{held.site, held.step}];
  sum = {held.step,
         held.site,
         {sum.level.objects + held.level.objects, sum.level.bytes + held.level.bytes},
         sum.graph_bytes + held.graph_bytes,
         sum.view_bytes + held.view_bytes};
  return true;
}

void Walks::renumber_sites(std::span<const SiteId> new_ids) {
  for (Walk& walk : kept) {
    for (auto [key, part] : std::exchange(walk.held, {})) {
      part.site = part.site < new_ids.size() ? new_ids[part.site] : 0;
      if (part.site != 0) walk.held[{part.site, part.step}] = part;
    }
  }
}

}  // namespace gpuleak
