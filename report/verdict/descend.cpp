// Follows one layer's growth down its call tree, until each site is in one cause.
#include <set>

#include "report/verdict/measure.h"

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
        all_(layer.all()),
        clock_(counts_running_threads() ? profile_.wall_clock : profile_.clock_for(layer)),
        loops_(layer.is_host() ? inquiry.host_loops : inquiry.device_loops),
        is_sized_(layer.key.measure == Measure::held &&
                  (has(layer.key.resource, kSized) ||
                   (has(layer.key.resource, kImported) &&
                    std::ranges::any_of(all_, [this](SiteId id) { return sites_[id].last_request != 0; })))),
        totals_{sites_.series(all_, Quantity::objects), sites_.series(all_, Quantity::bytes)} {}

  void run() {
    if (!layer_.imports.empty())
      add(measured({.kind = Kind::bounded,
                    .reason = Reason::imports,
                    .sites = layer_.imports,
                    .growth = {.floor = {}, .last = clock_.slots() - 1}}));
    for (const Group& line : layer_.lines) {
      line_ = &line;
      if (sites_[line[0]].key.is_retired != 0) {
        add(measured({.kind = Kind::bounded, .reason = Reason::retired, .sites = line}));
        continue;
      }
      add_lesser(take_leaks(line, 1), 1);
    }
    take_spread_leak();
    for (Cause& cause : lesser_) add(measured(std::move(cause)));
  }

 private:
  // A pool's threads go on working unseen, so for them a quiet end of the run is not idle time.
  bool counts_running_threads() const {
    return layer_.key.resource == Resource::thread &&
           std::ranges::none_of(all_, [this](SiteId id) { return sites_[id].leaves_threads_unjoined; });
  }

  // Returns the sites that are in no leak. A leak can hide in a line that does not grow as a whole.
  Group take_leaks(const Group& group, size_t depth, const Cause* parent = nullptr) {
    if (!may_hold_a_leak(group)) return group;
    Cause whole = judge(group);
    if (&group == line_) whole_line_ = whole;
    if (whole.reason == Reason::records || whole.reason == Reason::replaces_others) return group;
    if (whole.kind == Kind::leak &&
        (parent == nullptr || stands_out(whole.growth, *parent, depth > profile_.origin(group[0]).path.size()))) {
      if (std::optional<Cause> late = after_slow_set_up(whole)) {
        const Group rest = without(group, late->sites);
        add_leak(std::move(*late), depth);
        return take_leaks(rest, depth, &whole);
      }
      // A buffer that is regrown may move from one stack to another, and then the empty ones are part of it.
      for (const bool drops_empty_stacks : {true, false}) {
        const Group members = without_set_up(group, whole.growth, depth, drops_empty_stacks);
        if (Cause leak = members.size() < group.size() ? judge(members) : whole; leak.kind == Kind::leak) {
          add_leak(std::move(leak), depth);
          return take_leaks(without(group, members), depth, &whole);
        }
      }
    }
    const std::vector<Group> branches = next_fork(group, depth);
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

  // A compiler keeps a little all through a long first call, and the leak's pace would be averaged over that.
  std::optional<Cause> after_slow_set_up(const Cause& whole) {
    constexpr double kMost = 0.75;
    const Estimate& growth = whole.growth;
    if (!layer_.is_host() || growth.of_peaks) return std::nullopt;
    const size_t middle =
        clock_.slot_at((clock_[growth.first].active + clock_[growth.last].active) / 2, &Moment::active);
    const auto kept = [&](SiteId id) { return static_cast<double>(sites_.after(id, growth.last).bytes); };
    // The smaller stacks are the compiler's last steps.
    const double least = growth.grown() / kParameters.windows;
    Group late;
    double bytes = 0;
    for (const SiteId id : whole.sites) {
      if (sites_.after(id, middle).bytes != 0 || kept(id) < least) continue;
      late.push_back(id);
      bytes += kept(id);
    }
    if (late.size() == whole.sites.size() || bytes < kMost * growth.grown()) return std::nullopt;
    Cause leak = judge(late);
    return leak.kind == Kind::leak ? std::optional(std::move(leak)) : std::nullopt;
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
      if (const std::vector<Group> branches = next_fork(group, depth); branches.size() > 1) {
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

  // Moves `depth` on to the first caller that tells the sites apart.
  std::vector<Group> next_fork(const Group& group, size_t& depth) const {
    for (;; ++depth)
      if (auto branches = profile_.branches(group, depth);
          branches.size() > 1 || depth >= profile_.origin(group[0]).path.size())
        return branches;
  }

  // The floor's last few slots may end while a temporary is held.
  bool keeps_nothing(const Group& sites, size_t limit) const {
    constexpr size_t kUnsure = 4;
    const Series series = sites_.series(sites, Quantity::objects);
    const Floor floor = floor_of(series, limit);
    if (floor.live() == 0 || floor.levels.size() <= kUnsure) return floor.live() == 0;
    const size_t sure = floor.levels.size() - kUnsure;
    return floor.at(sure) == 0 &&
           std::ranges::count_if(std::span(series).first(sure), &Sample::acquires) >= std::ssize(sites) + 2;
  }

  // Leaves out the callers that kept nothing, and those that were done early: at once beside one main caller, or after
  // taking over twice the leak's pace.
  Group without_set_up(const Group& group, const Estimate& growth, size_t depth, bool drops_empty_stacks = true) const {
    constexpr double kMost = 0.9;
    if (growth.of_peaks) return group;
    const size_t middle = clock_.slot_at((clock_[growth.first].position + clock_[growth.last].position) / 2);
    const auto held = [&](const Group& sites, size_t slot) {
      Level sum;
      for (const SiteId id : sites)
        sum = {sum.objects + sites_.after(id, slot).objects, sum.bytes + sites_.after(id, slot).bytes};
      return sum;
    };
    const size_t late = std::max(middle, growth.last - 1);
    const Level half = held(group, middle), whole = held(group, late);
    const auto is_large = [&](const Group& sites, const Level& level, uint64_t Level::*of) {
      size_t done = growth.first;
      for (const SiteId id : sites)
        for (const Point& point : sites_.points(id))
          done = std::max<size_t>(done, point.acquires != 0 ? point.epoch : 0);
      const double share = 0.05 + clock_.between(growth.first, done) / clock_.between(growth.first, growth.last);
      return static_cast<double>(level.*of) >
             1 + 4 * share * (static_cast<double>(whole.*of) - static_cast<double>(half.*of));
    };
    const auto is_late = [&](const Group& sites) {
      return std::ranges::any_of(sites, [&](SiteId id) { return sites_.acquires(id, middle) != 0; });
    };
    const size_t set_up_ends =
        clock_.slot_at(std::lerp(clock_[growth.first].position, clock_[growth.last].position, 0.02)) + 1;
    Group kept;
    const auto visit = [&](const auto& self, const Group& node, size_t at) -> void {
      const bool acquires_late = is_late(node);
      const bool drops_if_empty = drops_empty_stacks || at <= profile_.origin(node[0]).path.size();
      const Level level = held(node, late);
      const bool is_empty = acquires_late ? keeps_nothing(node, growth.limit) : level.objects == 0;
      if (is_empty ? drops_if_empty
                   : !acquires_late && (is_large(node, level, &Level::objects) || is_large(node, level, &Level::bytes)))
        return;
      const std::vector<Group> branches = acquires_late ? next_fork(node, at) : std::vector<Group>();
      if (branches.size() < 2) return void(kept.insert(kept.end(), node.begin(), node.end()));
      const auto is_main = [&](const Group& branch) {
        return static_cast<double>(held(branch, late).objects) >= kMost * static_cast<double>(level.objects);
      };
      const bool has_main =
          at < profile_.origin(node[0]).path.size() &&
          std::ranges::any_of(branches, [&](const Group& branch) { return is_late(branch) && is_main(branch); });
      for (const Group& branch : branches)
        if (!has_main || std::ranges::any_of(branch, [&](SiteId id) { return sites_.acquires(id, set_up_ends) != 0; }))
          self(self, branch, at + 1);
    };
    visit(visit, group, depth);
    return kept.empty() ? group : kept;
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
    cause = measured(judge(without_set_up(pool, cause.growth, 0)));
    cause.lines = profile_.branches(cause.sites, 0).size();
    if (cause.kind != Kind::leak || cause.growth.of_peaks || cause.lines < 2 || !is_material(cause, profile_)) return;
    if (!comes_back(cause, 0)) return;
    const std::set<SiteId> taken(cause.sites.begin(), cause.sites.end());
    for (Cause& other : lesser_) std::erase_if(other.sites, [&taken](SiteId id) { return taken.contains(id); });
    std::erase_if(lesser_, [](const Cause& other) { return other.sites.empty(); });
    add_leak(std::move(cause), 0);
  }

  // Set-up, too, takes something from one caller after another, but does not come back to them.
  bool comes_back(const Cause& cause, size_t depth) const {
    const size_t middle =
        clock_.slot_at((clock_[cause.growth.first].position + clock_[cause.growth.last].position) / 2);
    double recurring = 0, all = 0;
    for (const Group& caller : profile_.branches(cause.sites, depth)) {
      const Floor floor = floor_like(cause.growth, sites_.series(caller, quantity_), clock_);
      all += floor.live() - floor.at(middle);
      recurring += floor.at(middle) > floor.start ? floor.live() - floor.at(middle) : 0;
    }
    return 2 * recurring >= all;
  }

  // A suppression takes the stacks that it names, and what is left has to leak by itself.
  void add_leak(Cause cause, size_t depth) {
    cause = measured(std::move(cause));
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
          add(measured(std::move(part)));
        } else {
          add_lesser(take_leaks(sites, depth), depth);
        }
      }
      return;
    }
    cause.suppressed_by = parts.begin()->first;
    cause.via = via_of(cause);
    cause.iterations = loops_.iterations(cause.growth, cause.sites);
    cause.loop_body = loops_.body(profile_.works_for_another_thread(cause.site()) ? sites_[cause.site()].key.under_way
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

  // A count shows a small leak beside large buffers, and bytes show a buffer that is regrown.
  Cause judge(const Group& group) {
    const size_t limit = profile_.shutdown - 1;
    quantity_ = layer_.is_host() ? Quantity::bytes : Quantity::objects;
    Series series = sites_.series(group, quantity_);
    Cause cause{.sites = group, .growth = estimate(series, clock_, limit)};
    const Series bytes = is_sized_ && !layer_.is_host() ? sites_.series(group, Quantity::bytes) : series;
    if (is_sized_ && !layer_.is_host() && cause.growth.shape != Shape::rising) {
      if (Estimate by_bytes = estimate(bytes, clock_, limit); by_bytes.shape > cause.growth.shape)
        std::tie(cause.growth, series, quantity_) = std::tuple(std::move(by_bytes), bytes, Quantity::bytes);
    }
    const Estimate& growth = cause.growth;
    // The peak of a sampled heap is mostly chance, unless it is a few large blocks.
    constexpr double kMostBlocksInPeak = 8;
    if (growth.of_peaks && layer_.key.resource == Resource::heap &&
        kMostBlocksInPeak * static_cast<double>(std::ranges::max(bytes, {}, &Sample::request).request) <
            growth.floor.live()) {
      const size_t last = growth.last;
      cause.growth = estimate_floor(series, clock_, limit);
      if (growth.shape < Shape::slowing)
        cause.growth = {.shape = Shape::wandering, .floor = floor_of(series, limit), .last = last};
    }
    if (is_sized_ && growth.bursts <= kParameters.fewest_rises &&
        !(cause.records = high_water_steps(bytes, clock_)).empty()) {
      const bool is_small =
          layer_.is_host() && static_cast<double>(cause.records.back().held_bytes) < kParameters.host_high_water;
      cause.kind = is_small ? Kind::bounded : Kind::high_water;
      cause.reason = Reason::records;
      return cause;
    }
    const Circumstances facts = circumstances(group, growth, series);
    cause.reason = weigh(growth, facts);
    cause.was_released = facts.was_released;
    if (cause.reason <= Reason::filled_device && only_replaces_others(growth, series))
      cause.reason = Reason::replaces_others;
    // Native stacks with no frame of the user's all share one line, which is the call itself.
    constexpr size_t kPastAWrapper = 2;
    const Origin& origin = profile_.origin(group[0]);
    if (cause.reason <= Reason::filled_device && layer_.is_host() && !origin.has_culprit && !origin.has_python &&
        !comes_back(cause, kPastAWrapper))
      cause.reason = Reason::set_up;
    // One large step at the start is no pile.
    const double since_warm = (bytes[growth.last].high - bytes[growth.warm].low) / (1 - kParameters.warm_up);
    const double piled = std::min(bytes[growth.last].high - bytes[growth.first].low, 2 * since_warm);
    cause.kind = kind_for(cause.reason, is_sized_ ? piled : 0, clock_.between(growth.first, growth.last));
    if (origin.in_cell && cause.kind != Kind::leak && !cause.was_released) keep_pile_of_cell(cause, series, piled);
    return cause;
  }

  // However little of a long session a cell was, what it piled up is still there. By then, its rise may have been
  // merged into a step or two of the history.
  void keep_pile_of_cell(Cause& cause, const Series& series, double piled) const {
    const Estimate& growth = cause.growth;
    if (growth.shape == Shape::stepped && growth.grown() > 0) {
      const double objects = sites_.series(cause.sites, Quantity::objects)[growth.last].last;
      const bool is_merged =
          static_cast<double>(series[growth.last].acquires) >= kParameters.fewest_steps &&
          clock_.between(growth.first, growth.last + 1, &Moment::seconds) >= kParameters.merged_seconds;
      if (!is_merged || objects < kParameters.enough_steps || piled < kParameters.accumulation) return;
      cause.reason = Reason::brief;
    }
    const bool has_lasted =
        growth.shape >= Shape::slowing &&
        clock_.between(growth.first, growth.last, &Moment::seconds) >= kParameters.shortest_host_seconds;
    const bool is_pile = (cause.reason >= Reason::stopped && cause.reason <= Reason::slowed) ||
                         (cause.reason == Reason::set_up && has_lasted);
    if (is_pile && (!layer_.is_host() || piled >= kParameters.host_bytes)) cause.kind = Kind::accumulation;
  }

  Circumstances circumstances(const Group& group, const Estimate& growth, const Series& series) {
    if (!growth.is_steady()) return {clock_, {}, layer_.is_host()};
    // Python tells its own shutdown from what the program released last. Elsewhere both are the teardown.
    const size_t end = profile_.shutdown < clock_.slots() ? profile_.shutdown : clock_.last_busy_slot() + 1;
    const size_t well_after = std::max(growth.last + 1, clock_.slot_at((clock_[growth.last + 1].position + 1) / 2));
    const auto goes_on = [&](const Series& of) {
      uint64_t acquires = 0;
      for (size_t slot = well_after; slot < end; ++slot)
        acquires += clock_.between(slot, slot + 1) > 0 ? of[slot].acquires : 0;
      return acquires >= 2;
    };
    const auto failed_after = [&](const Layer& other) {
      return other.key.measure == Measure::failed_allocations && other.key.device == layer_.key.device &&
             std::ranges::any_of(other.all(), [&](SiteId id) {
               return profile_.origin(id).line() == profile_.origin(line_->front()).line() &&
                      sites_.acquires(id, growth.last) != 0;
             });
    };
    // IPython clears its variables as it exits, before Python's own shutdown.
    const bool in_cell = profile_.origin(group[0]).in_cell;
    const double held_at_end = in_cell ? series[inquiry_.host_loops.last_slot_of_cells()].high : series[end - 1].last;
    return {.clock = clock_,
            .around = loops_.around(growth, clock_),
            .is_host = layer_.is_host(),
            .line_goes_on =
                growth.shape == Shape::stopped && goes_on(sites_.series(with_same_callers(group), Quantity::objects)),
            .sites_go_on = goes_on(series),
            .workers_follow = profile_.last_fork > clock_[growth.last].seconds,
            .in_cell = in_cell,
            .was_released = 2 * (held_at_end - growth.floor.start) < growth.grown(),
            .ran_out = growth.shape == Shape::stopped && !goes_on(series) &&
                       std::ranges::any_of(profile_.layers, failed_after),
            .idling_counts_until = profile_.idling_counts_until()};
  }

  Group with_same_callers(const Group& group) const {
    std::set<size_t> paths;
    for (const SiteId id : group) paths.insert(profile_.call_path(id));
    Group same;
    std::ranges::copy_if(*line_, std::back_inserter(same),
                         [&](SiteId id) { return paths.contains(profile_.call_path(id)); });
    return same;
  }

  // Objects that are replaced one by one move from the line that first made them to the line that remakes them.
  bool only_replaces_others(const Estimate& growth, const Series& own) const {
    constexpr int kParts = 8;
    const Series& total = totals_[static_cast<size_t>(quantity_)];
    const auto slot_of = [&](double part) {
      const size_t slot = clock_.slot_at(
          std::lerp(clock_[growth.warm].position, clock_[growth.last].position, std::clamp(part / kParts, 0.0, 1.0)));
      return std::min(slot, growth.last - 1);
    };
    // One heavy sample of a temporary can outweigh a whole leak, so the heap's level is a mean.
    const double reach = layer_.key.resource == Resource::heap ? 0.5 : 0;
    const auto others = [&](int part) {
      const size_t last = slot_of(part + reach), first = std::min(slot_of(part - reach), last);
      double sum = 0;
      for (size_t slot = first; slot <= last; ++slot) sum += total[slot].last - own[slot].last;
      return sum / static_cast<double>(last - first + 1);
    };
    int falls = 0;
    for (int part = 0; part < kParts; ++part) falls += others(part + 1) < others(part) ? 1 : 0;
    return falls > kParts / 2 && others(0) - others(kParts) >= 0.75 * growth.grown_warm(growth.floor);
  }

  Cause measured(Cause cause) const {
    cause.label = layer_.label;
    cause.device = device_of(layer_.key);
    cause.growth.limit = std::min(cause.growth.limit, profile_.shutdown - 1);
    measure(cause, profile_, clock_, is_sized_);
    if (cause.reason != Reason::records) return cause;
    cause.live = {std::max<uint64_t>(1, cause.live.objects.value_or(0)), cause.records.back().held_bytes};
    cause.grown = static_cast<double>(cause.records.back().held_bytes);
    return cause;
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
  const Group all_;
  const Clock& clock_;
  Loops& loops_;
  const bool is_sized_;
  const std::array<Series, 2> totals_;   // by Quantity
  std::vector<Cause> lesser_;            // those that are no leak by themselves
  const Group* line_ = nullptr;          // the one that is being descended
  Cause whole_line_;                     // its judgement, which most lines would otherwise get twice
  Quantity quantity_ = Quantity::bytes;  // that decided the latest judgement
};

}  // namespace

void descend(Inquiry& inquiry, const Layer& layer) { Descent(inquiry, layer).run(); }

}  // namespace gpuleak
