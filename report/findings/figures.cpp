#include "report/findings/figures.h"

#include <cmath>

namespace gpuleak {
namespace {

// A loop's count moves only as an iteration begins. In between, this goes by the calls.
double iterations_before(const SourceLoop& loop, const Axis& calls, size_t slot) {
  const double begun = loop.rounds.before[slot + 1];
  if (begun == 0 || loop.rounds.over(slot, slot) > 0) return loop.rounds.before[slot];
  const size_t began = loop.rounds.slot_at(begun),
               next = begun < loop.rounds.total() ? loop.rounds.slot_at(begun + 1) : loop.last + 1;
  return begun - 1 + std::min(1.0, calls.over(began, slot - 1) / std::max(1.0, calls.over(began, next - 1)));
}

// Its executions laid end to end, if each iteration of the loop around it has run one of the same length.
std::optional<uint64_t> planned_in_all(const SourceLoop& loop, const Profile& profile) {
  const Site& site = *loop.site;
  if (site.planned == 0) return std::nullopt;
  if (site.live.bytes <= site.planned) return site.planned;
  const auto around = profile.loops.around(site.key.stack);
  const auto itself = std::ranges::find(around, &loop);
  if (itself == around.begin() || itself == around.end()) return std::nullopt;
  const SourceLoop& outer = **std::prev(itself);
  const std::optional<uint64_t> executions = planned_in_all(outer, profile);
  const bool is_regular = site.live.bytes + site.planned - site.round == outer.site->live.bytes * site.planned;
  return executions && is_regular ? std::optional(*executions * site.planned) : std::nullopt;
}

struct Gain {
  std::optional<double> bytes, objects;
};

// `count_at` gives a count at the beginning of one of a part's slots.
template <class CountAt>
Gain for_each(const Cause& cause, const CountAt& count_at, const PartFilter& counts = nullptr) {
  Gain gain;
  const auto add = [&](const Cause& part) {
    const double length =
        part.pace.to > part.pace.from ? count_at(part, part.pace.to) - count_at(part, part.pace.from) : 0;
    if (length <= 0 || (counts && !counts(part))) return;
    if (part.pace.bytes && !part.is_repeat) gain.bytes = gain.bytes.value_or(0) + *part.pace.bytes / length;
    if (part.pace.objects && part.label.domain == cause.label.domain && part.label.resource == cause.label.resource)
      gain.objects = gain.objects.value_or(0) + *part.pace.objects / length;
  };
  add(cause);
  for (const Cause& part : cause.included) add(part);
  return gain;
}

}  // namespace

double seconds_at(const Cause& cause, const Profile& profile, size_t slot) {
  return cause.ledger_slots.empty() ? profile.timeline[slot] : profile.host_readings[slot].seconds;
}

Rate rate_of(const Cause& cause, const Profile& profile, const PartFilter& counts) {
  const Gain second = for_each(
      cause, [&](const Cause& part, size_t slot) { return seconds_at(part, profile, slot); }, counts);
  const Gain step = for_each(
      cause, [&](const Cause& part, size_t slot) { return profile.work.marks.before[part.in_ledger(slot)]; }, counts);
  return {second.objects, second.bytes, step.objects, step.bytes};
}

std::optional<Loop> loop_of(const Cause& cause, Profile& profile) {
  const double count = cause.iterations.count;
  if (count == 0) return std::nullopt;
  const SourceLoop* observed =
      cause.loop.observed != nullptr && cause.loop.observed->is_exact ? cause.loop.observed : nullptr;
  Loop loop{.iterations = static_cast<uint64_t>(count), .observed = observed != nullptr};
  if (cause.iterations.place != 0) loop.frame = profile.stacks.shown(cause.iterations.place);
  const double gained = cause.live.bytes.value_or(0) != 0 ? cause.grown / static_cast<double>(*cause.live.bytes) : 1;
  if (cause.live.bytes) loop.bytes_per_iteration = cause.grown / count;
  if (cause.live.objects) loop.objects_per_iteration = gained * static_cast<double>(*cause.live.objects) / count;
  if (observed == nullptr) return loop;

  loop.planned = planned_in_all(*observed, profile);
  // The mean is the steadier figure, unless the leak began late or follows a large set-up.
  const Gain settled = for_each(cause, [&](const Cause& part, size_t slot) {
    return iterations_before(*observed, profile.work.calls, part.in_ledger(slot));
  });
  const auto settle = [](std::optional<double>& mean, const std::optional<double>& pace) {
    if (mean && pace > 0 && std::abs(*pace / *mean - 1) > 1 - std::sqrt(kParameters.pace)) mean = pace;
  };
  settle(loop.bytes_per_iteration, settled.bytes);
  settle(loop.objects_per_iteration, settled.objects);
  return loop;
}

std::optional<Plan> plan_of(const Cause& cause, const Profile& profile) {
  if (cause.loop.observed == nullptr) return std::nullopt;
  const size_t from = cause.in_ledger(cause.pace.from), to = cause.in_ledger(cause.pace.to);
  for (const SourceLoop* loop : profile.loops.around(cause.loop.observed->site->key.stack)) {
    const Site& site = *loop->site;
    if (site.live.bytes <= 1) continue;
    const double iterations =
        iterations_before(*loop, profile.work.calls, to) - iterations_before(*loop, profile.work.calls, from);
    if (site.planned == 0 || site.live.bytes > site.planned || iterations <= 0) return std::nullopt;
    const double seconds = seconds_at(cause, profile, cause.pace.to) - seconds_at(cause, profile, cause.pace.from);
    return Plan{loop->place, static_cast<double>(std::max(site.round, site.live.bytes)),
                static_cast<double>(site.planned), seconds / iterations};
  }
  return std::nullopt;
}

// A slow start would squeeze the growth into the last few columns.
Plot plot_of(const Cause& cause, const Profile& profile) {
  if (cause.reason == Reason::no_growth) return {};
  const bool by_bytes = cause.live.bytes.value_or(0) != 0;
  const Quantity quantity = by_bytes ? Quantity::bytes : Quantity::objects;
  const Series series = cause.levels.empty() ? profile.sites.series(cause.sites, quantity) : cause.levels;
  std::vector<double> seconds(series.size());
  for (size_t slot = 0; slot < seconds.size(); ++slot) seconds[slot] = seconds_at(cause, profile, slot);
  const Timeline timeline(seconds, cause.ledger_slots.empty() ? profile.timeline.end() : 0);
  const Trend& trend = cause.trend;
  const size_t start = std::min(
      trend.warm, timeline.slot_at(timeline[trend.warm] - (timeline[trend.last] - timeline[trend.warm]) / 2) + 1);
  return plot_of(series, timeline, quantity, cause.reason <= Reason::recurs ? trend.last : series.size() - 1,
                 trend.is_steady() ? start : 0);
}

Plot plot_of(const Series& series, const Timeline& timeline, Quantity quantity, size_t last_slot, size_t first_slot) {
  constexpr int kValues = 48;
  Plot plot{timeline[first_slot], timeline[last_slot + (last_slot + 1 == timeline.slots() ? 1 : 0)],
            quantity == Quantity::bytes ? "bytes" : "objects"};
  size_t from = first_slot;
  for (int index = 1; index <= kValues; ++index) {
    const double until = std::lerp(plot.from_seconds, plot.to_seconds, 1.0 * index / kValues);
    const size_t to = std::clamp(timeline.slot_at(until), std::min(first_slot, last_slot), last_slot);
    double highest = from > to ? series[to].last : 0;
    for (; from <= to; ++from) highest = std::max(highest, series[from].high);
    plot.values.push_back(static_cast<uint64_t>(std::max(highest, 0.0)));
  }
  return plot;
}

}  // namespace gpuleak
