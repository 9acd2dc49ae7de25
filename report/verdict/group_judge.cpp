#include "report/verdict/group_judge.h"

#include <set>

#include "report/verdict/measure.h"

namespace gpuleak {

GroupJudge::GroupJudge(Inquiry& inquiry, const Layer& layer)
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

// A pool's threads go on working unseen, so for them a quiet end of the run is not idle time.
bool GroupJudge::counts_running_threads() const {
  return layer_.key.resource == Resource::thread &&
         std::ranges::none_of(all_, [this](SiteId id) { return sites_[id].leaves_threads_unjoined; });
}

// A count shows a small leak beside large buffers, and bytes show a buffer that is regrown.
Cause GroupJudge::judge(const Group& group, const Group& line) {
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
  const Circumstances facts = circumstances(group, line, growth, series);
  cause.reason = weigh(growth, facts);
  cause.was_released = facts.was_released;
  if (counts_running_threads() && growth.is_steady()) cause.reason = weigh_quiet_end(cause);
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

// Quiet after threads were started is either their unseen work or idling. A pool is started in one go, or joined in
// the end. A leak's threads are left over from other work, which was seen, and so is seen to have stopped.
Reason GroupJudge::weigh_quiet_end(const Cause& cause) const {
  const Estimate& growth = cause.growth;
  const Clock& work = profile_.host_clock;
  const double seconds = clock_.between(growth.first, growth.last, &Moment::seconds);
  const double quiet = clock_.between(growth.last, clock_.slots(), &Moment::seconds);
  const double usual_gap = seconds / std::max(1, growth.windows_risen - 1);
  const bool ends_quietly = quiet > kParameters.longest_sequel * seconds + usual_gap &&
                            work.between(growth.last + 1, work.slots(), &Moment::calls) <=
                                kParameters.idle_work * work.between(growth.first, growth.last + 1, &Moment::calls);
  const bool is_leak = cause.reason <= Reason::filled_device;
  if (!ends_quietly || !(is_leak || cause.reason == Reason::stopped || cause.reason == Reason::brief))
    return cause.reason;

  const Surroundings& around = inquiry_.host_loops.around(growth, clock_);
  const bool came_with_work = (around.has_company && around.kept_share < kParameters.pool_keeps) ||
                              clock_.between(growth.first, growth.last, &Moment::steps) >= 2 ||
                              seconds > kParameters.pool_seconds;
  if (cause.was_released || !came_with_work) return Reason::stopped;
  // With no line of the user's, as in a JVM, their work would not be seen either.
  const bool has_lasted = work.between(growth.first, growth.last + 1) >= kParameters.least_of_loop;
  return !is_leak && has_lasted && profile_.origin(cause.site()).has_culprit ? Reason::ended_with_loop : cause.reason;
}

// However little of a long session a cell was, what it piled up is still there. By then, its rise may have been
// merged into a step or two of the history.
void GroupJudge::keep_pile_of_cell(Cause& cause, const Series& series, double piled) const {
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

Circumstances GroupJudge::circumstances(const Group& group, const Group& line, const Estimate& growth,
                                        const Series& series) {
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
             return profile_.origin(id).line() == profile_.origin(line.front()).line() &&
                    sites_.acquires(id, growth.last) != 0;
           });
  };
  // IPython clears its variables as it exits, before Python's own shutdown.
  const bool in_cell = profile_.origin(group[0]).in_cell;
  const double held_at_end = in_cell ? series[inquiry_.host_loops.last_slot_of_cells()].high : series[end - 1].last;
  return {.clock = clock_,
          .around = loops_.around(growth, clock_),
          .is_host = layer_.is_host(),
          .line_goes_on = growth.shape == Shape::stopped &&
                          goes_on(sites_.series(with_same_callers(group, line), Quantity::objects)),
          .sites_go_on = goes_on(series),
          .workers_follow = profile_.last_fork > clock_[growth.last].seconds,
          .in_cell = in_cell,
          .was_released = 2 * (held_at_end - growth.floor.start) < growth.grown(),
          .ran_out =
              growth.shape == Shape::stopped && !goes_on(series) && std::ranges::any_of(profile_.layers, failed_after),
          .idling_counts_until = profile_.idling_counts_until()};
}

Group GroupJudge::with_same_callers(const Group& group, const Group& line) const {
  std::set<size_t> paths;
  for (const SiteId id : group) paths.insert(profile_.call_path(id));
  Group same;
  std::ranges::copy_if(line, std::back_inserter(same),
                       [&](SiteId id) { return paths.contains(profile_.call_path(id)); });
  return same;
}

// Objects that are replaced one by one move from the line that first made them to the line that remakes them.
bool GroupJudge::only_replaces_others(const Estimate& growth, const Series& own) const {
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

Cause GroupJudge::measured(Cause cause) const {
  cause.label = layer_.label;
  cause.device = device_of(layer_.key);
  cause.growth.limit = std::min(cause.growth.limit, profile_.shutdown - 1);
  measure(cause, profile_, clock_, is_sized_);
  if (cause.reason != Reason::records) return cause;
  cause.live = {std::max<uint64_t>(1, cause.live.objects.value_or(0)), cause.records.back().held_bytes};
  cause.grown = static_cast<double>(cause.records.back().held_bytes);
  return cause;
}

bool GroupJudge::comes_back(const Cause& cause, size_t depth) const {
  const size_t middle = clock_.slot_at((clock_[cause.growth.first].position + clock_[cause.growth.last].position) / 2);
  double recurring = 0, all = 0;
  for (const Group& caller : profile_.branches(cause.sites, depth)) {
    const Floor floor = floor_like(cause.growth, sites_.series(caller, quantity_), clock_);
    all += floor.live() - floor.at(middle);
    recurring += floor.at(middle) > floor.start ? floor.live() - floor.at(middle) : 0;
  }
  return 2 * recurring >= all;
}

}  // namespace gpuleak
