#include "report/verdict/set_up.h"

namespace gpuleak {
namespace {

// The floor's last few slots may end while a temporary is held.
bool keeps_nothing(const Profile& profile, const Group& sites, size_t limit) {
  constexpr size_t kUnsure = 4;
  const Series series = profile.sites.series(sites, Quantity::objects);
  const Floor floor = floor_of(series, limit);
  if (floor.live() == 0 || floor.levels.size() <= kUnsure) return floor.live() == 0;
  const size_t sure = floor.levels.size() - kUnsure;
  return floor.at(sure) == 0 &&
         std::ranges::count_if(std::span(series).first(sure), &Sample::acquires) >= std::ssize(sites) + 2;
}

}  // namespace

Group after_slow_set_up(const Sites& sites, const Clock& clock, const Cause& whole) {
  const Estimate& growth = whole.growth;
  if (growth.of_peaks) return {};
  const size_t middle = clock.slot_at((clock[growth.first].active + clock[growth.last].active) / 2, &Moment::active);
  const auto kept = [&](SiteId id) { return static_cast<double>(sites.after(id, growth.last).bytes); };
  // The smaller stacks are the compiler's last steps.
  const double least = growth.grown() / kParameters.windows;
  Group late;
  double bytes = 0;
  for (const SiteId id : whole.sites) {
    if (sites.after(id, middle).bytes != 0 || kept(id) < least) continue;
    late.push_back(id);
    bytes += kept(id);
  }
  return late.size() == whole.sites.size() || bytes < kParameters.late_share * growth.grown() ? Group() : late;
}

Group without_set_up(const Profile& profile, const Clock& clock, const Cause& whole, size_t depth,
                     bool drops_empty_stacks) {
  constexpr double kMost = 0.9;
  const Group& group = whole.sites;
  const Estimate& growth = whole.growth;
  if (growth.of_peaks) return group;
  const size_t middle = clock.slot_at((clock[growth.first].position + clock[growth.last].position) / 2);
  const auto held = [&](const Group& sites, size_t slot) {
    Level sum;
    for (const SiteId id : sites)
      sum = {sum.objects + profile.sites.after(id, slot).objects, sum.bytes + profile.sites.after(id, slot).bytes};
    return sum;
  };
  const size_t late = std::max(middle, growth.last - 1);
  const Level half = held(group, middle), all = held(group, late);
  const auto is_large = [&](const Group& sites, const Level& level, uint64_t Level::*of) {
    size_t done = growth.first;
    for (const SiteId id : sites)
      for (const Point& point : profile.sites.points(id))
        done = std::max<size_t>(done, point.acquires != 0 ? point.epoch : 0);
    const double share = 0.05 + clock.between(growth.first, done) / clock.between(growth.first, growth.last);
    return static_cast<double>(level.*of) >
           1 + 4 * share * (static_cast<double>(all.*of) - static_cast<double>(half.*of));
  };
  const auto is_late = [&](const Group& sites) {
    return std::ranges::any_of(sites, [&](SiteId id) { return profile.sites.acquires(id, middle) != 0; });
  };
  const size_t set_up_ends =
      clock.slot_at(std::lerp(clock[growth.first].position, clock[growth.last].position, 0.02)) + 1;
  Group kept;
  const auto visit = [&](const auto& self, const Group& node, size_t at) -> void {
    const bool acquires_late = is_late(node);
    const bool drops_if_empty = drops_empty_stacks || at <= profile.origin(node[0]).path.size();
    const Level level = held(node, late);
    const bool is_empty = acquires_late ? keeps_nothing(profile, node, growth.limit) : level.objects == 0;
    if (is_empty ? drops_if_empty
                 : !acquires_late && (is_large(node, level, &Level::objects) || is_large(node, level, &Level::bytes)))
      return;
    const std::vector<Group> branches = acquires_late ? profile.next_fork(node, at) : std::vector<Group>();
    if (branches.size() < 2) return void(kept.insert(kept.end(), node.begin(), node.end()));
    const auto is_main = [&](const Group& branch) {
      return static_cast<double>(held(branch, late).objects) >= kMost * static_cast<double>(level.objects);
    };
    const bool has_main =
        at < profile.origin(node[0]).path.size() &&
        std::ranges::any_of(branches, [&](const Group& branch) { return is_late(branch) && is_main(branch); });
    for (const Group& branch : branches)
      if (!has_main ||
          std::ranges::any_of(branch, [&](SiteId id) { return profile.sites.acquires(id, set_up_ends) != 0; }))
        self(self, branch, at + 1);
  };
  visit(visit, group, depth);
  return kept.empty() ? group : kept;
}

}  // namespace gpuleak
