// Follows one layer's growth down its call tree, until each site is in one cause.
#include <set>

#include "report/verdict/group_judge.h"
#include "report/verdict/set_up.h"

namespace gpuleak {
namespace {

Group without(Group whole, Group part) {
  std::ranges::sort(part);
  std::erase_if(whole, [&part](SiteId id) { return std::ranges::binary_search(part, id); });
  return whole;
}

class Descent {
 public:
  Descent(Inquiry& inquiry, const Layer& layer)
      : inquiry_(inquiry),
        profile_(inquiry.profile),
        sites_(profile_.sites),
        layer_(layer),
        judge_(inquiry, layer),
        clock_(judge_.clock()) {}

  void run() {
    if (!layer_.imports.empty())
      add(judge_.measured({.kind = Kind::bounded,
                           .reason = Reason::imports,
                           .sites = layer_.imports,
                           .growth = {.floor = {}, .last = clock_.slots() - 1}}));
    for (const Group& line : layer_.lines) {
      line_ = &line;
      if (sites_[line[0]].key.is_retired != 0) {
        add(judge_.measured({.kind = Kind::bounded, .reason = Reason::retired, .sites = line}));
        continue;
      }
      add_lesser(take_leaks(line, 1), 1);
    }
    take_spread_leak();
    for (Cause& cause : lesser_) add(judge_.measured(std::move(cause)));
  }

 private:
  Cause judge(const Group& group) { return judge_.judge(group, *line_); }

  // Returns the sites that are in no leak. A leak can hide in a line that does not grow as a whole.
  Group take_leaks(const Group& group, size_t depth, const Cause* parent = nullptr) {
    if (!may_hold_a_leak(group)) return group;
    Cause whole = judge(group);
    if (&group == line_) whole_line_ = whole;
    if (whole.reason == Reason::records || whole.reason == Reason::replaces_others) return group;
    if (whole.kind == Kind::leak &&
        (parent == nullptr || stands_out(whole.growth, *parent, depth > profile_.origin(group[0]).path.size()))) {
      if (std::optional<Cause> leak = leak_within(whole, depth)) {
        const Group rest = without(group, leak->sites);
        add_leak(std::move(*leak), depth);
        return take_leaks(rest, depth, &whole);
      }
    }
    const std::vector<Group> branches = profile_.next_fork(group, depth);
    if (branches.size() == 1) {
      // Beside a long set-up on its line, a pile that is still rising would pass for one more step of that.
      if (whole_line_.reason != Reason::set_up || whole.kind != Kind::accumulation ||
          whole.growth.shape != Shape::rising)
        return group;
      lesser_.push_back(std::move(whole));
      return {};
    }
    const Cause* above = parent != nullptr && parent->growth.shape >= Shape::slowing ? parent : &whole;
    Group rest;
    for (const Group& branch : branches)
      std::ranges::copy(take_leaks(branch, depth + 1, above), std::back_inserter(rest));
    return rest;
  }

  // The part of a leaking group that is no set-up, if it leaks by itself.
  std::optional<Cause> leak_within(const Cause& whole, size_t depth) {
    const auto leak_of = [&](const Group& members) -> std::optional<Cause> {
      if (members.empty()) return std::nullopt;
      Cause part = members.size() < whole.sites.size() ? judge(members) : whole;
      return part.kind == Kind::leak ? std::optional(std::move(part)) : std::nullopt;
    };
    std::optional<Cause> leak = layer_.is_host() ? leak_of(after_slow_set_up(sites_, clock_, whole)) : std::nullopt;
    // A buffer that is regrown may move from one stack to another, and then the empty ones are part of it.
    for (const bool drops_empty_stacks : {true, false})
      if (!leak) leak = leak_of(without_set_up(profile_, clock_, whole, depth, drops_empty_stacks));
    return leak;
  }

  // One of many branches may look like a leak by chance, or only because it is a thin slice of a cache.
  bool stands_out(const Estimate& branch, const Cause& above, bool has_same_callers) const {
    const Estimate& parent = above.growth;
    if (parent.shape == Shape::stopped && branch.shape == Shape::stopped && has_same_callers &&
        above.kind != Kind::leak && above.reason != Reason::evicts &&
        std::abs(clock_.between(parent.last, branch.last)) < kParameters.shortest_stop)
      return false;
    if (parent.shape == Shape::stopped && branch.shape == Shape::rising) {
      const double gained_after = (branch.floor.at(branch.last) - branch.floor.at(parent.last)) / branch.grown();
      if (2 * gained_after * clock_.between(branch.first, branch.last) <= clock_.between(parent.last, clock_.slots()) ||
          gained_after * branch.windows_risen < static_cast<double>(kParameters.fewest_bursts))
        return false;
    }
    if (parent.shape == Shape::slowing) return 2 * branch.windows_risen >= kParameters.windows;
    return branch.bursts != 0 || 4 * branch.windows_risen >= kParameters.windows;
  }

  // Sites that only look like a leak together are kept apart.
  void add_lesser(const Group& group, size_t depth) {
    if (group.empty()) return;
    Cause cause = whole_line_.sites == group ? std::exchange(whole_line_, {}) : judge(group);
    if (cause.kind == Kind::leak) {
      if (const std::vector<Group> branches = profile_.next_fork(group, depth); branches.size() > 1) {
        for (const Group& branch : branches) add_lesser(branch, depth + 1);
        return;
      }
      std::tie(cause.kind, cause.reason) = std::pair(Kind::bounded, Reason::with_its_line);
    }
    lesser_.push_back(std::move(cause));
  }

  bool may_hold_a_leak(const Group& group) const {
    size_t points = 0;
    for (const SiteId id : group) points += sites_.points(id).size();
    return points >= kParameters.fewest_bursts;
  }

  // Lines that each grow too little or too seldom can add up to a leak.
  void take_spread_leak() {
    Group pool;
    for (const Cause& cause : lesser_)
      if (cause.kind == Kind::leak || cause.kind == Kind::unmatched || cause.reason == Reason::slowed ||
          cause.reason == Reason::wanders)
        pool.insert(pool.end(), cause.sites.begin(), cause.sites.end());
    if (pool.empty() || profile_.branches(pool, 0).size() < 2) return;
    line_ = &pool;
    Cause cause = judge(pool);
    if (cause.kind != Kind::leak || cause.growth.of_peaks || cause.growth.bursts != 0) return;
    cause = judge_.measured(judge(without_set_up(profile_, clock_, cause, 0)));
    cause.lines = profile_.branches(cause.sites, 0).size();
    if (cause.kind != Kind::leak || cause.growth.of_peaks || cause.lines < 2 || !is_material(cause, profile_)) return;
    if (!judge_.comes_back(cause, 0)) return;
    const std::set<SiteId> taken(cause.sites.begin(), cause.sites.end());
    for (Cause& other : lesser_) std::erase_if(other.sites, [&taken](SiteId id) { return taken.contains(id); });
    std::erase_if(lesser_, [](const Cause& other) { return other.sites.empty(); });
    add_leak(std::move(cause), 0);
  }

  // A suppression takes the stacks that it names, and what is left has to leak by itself.
  void add_leak(Cause cause, size_t depth) {
    cause = judge_.measured(std::move(cause));
    std::map<std::optional<size_t>, Group> parts;
    for (const SiteId id : cause.sites)
      parts[inquiry_.suppressor ? inquiry_.suppressor(stack_of(profile_, id, cause.site())) : std::nullopt].push_back(
          id);
    if (parts.size() > 1) {
      for (const auto& [suppression, sites] : parts) {
        if (suppression) {
          Cause part{.kind = Kind::leak,
                     .reason = cause.reason,
                     .sites = sites,
                     .growth = cause.growth,
                     .suppressed_by = suppression};
          add(judge_.measured(std::move(part)));
        } else {
          add_lesser(take_leaks(sites, depth), depth);
        }
      }
      return;
    }
    cause.suppressed_by = parts.begin()->first;
    cause.via = via_of(cause);
    cause.iterations = judge_.loops().iterations(cause.growth, cause.sites);
    cause.loop_body =
        judge_.loops().body(profile_.works_for_another_thread(cause.site()) ? sites_[cause.site()].key.under_way
                                                                            : sites_[cause.site()].key.stack,
                            cause.growth);
    cause.suppressed_by || is_material(cause, profile_) ? add(std::move(cause)) : lesser_.push_back(std::move(cause));
  }

  // The first caller that the leak's main stack shares with no harmless one.
  PlaceId via_of(const Cause& cause) const {
    const Origin& origin = profile_.origin(cause.site());
    if (!origin.has_culprit) return 0;
    std::set<std::vector<PlaceId>> leaking;
    for (const SiteId id : cause.sites) leaking.insert(profile_.origin(id).path);
    size_t shared = 0;
    for (const SiteId id : *line_) {
      const std::vector<PlaceId>& path = profile_.origin(id).path;
      if (!leaking.contains(path))
        shared = std::max<size_t>(shared, std::ranges::mismatch(origin.path, path).in1 - origin.path.begin());
    }
    return shared == 0 || shared >= origin.path.size() ? 0 : origin.path[shared];
  }

  void add(Cause cause) {
    if (layer_.key.measure == Measure::migrations && cause.kind != Kind::leak) return;
    if (layer_.key.measure == Measure::migrations) cause.kind = Kind::thread_migration;
    inquiry_.causes.push_back(std::move(cause));
  }

  Inquiry& inquiry_;
  Profile& profile_;
  const Sites& sites_;
  const Layer& layer_;
  GroupJudge judge_;
  const Clock& clock_;
  std::vector<Cause> lesser_;    // those that are no leak by themselves
  const Group* line_ = nullptr;  // the one that is being descended
  Cause whole_line_;             // its judgement, which most lines would otherwise get twice
};

}  // namespace

void descend(Inquiry& inquiry, const Layer& layer) { Descent(inquiry, layer).run(); }

}  // namespace gpuleak
