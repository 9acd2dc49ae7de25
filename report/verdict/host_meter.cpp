#include "report/verdict/host_meter.h"

#include <algorithm>

#include "report/verdict/accounts.h"

namespace gpuleak {
namespace {

constexpr double kSmallestGrowth = 6 << 20, kSlowestGrowth = 100.0 * (1 << 20) / 3600, kShortestGrowth = 0.4;

Timeline timeline_of(const Evidence& evidence) {
  const Timeline& wall = evidence.wall.timeline();
  std::vector<Moment> moments;
  for (const HostReading& reading : evidence.host_readings)
    moments.push_back({.seconds = reading.seconds, .steps = wall[wall.slot_at_second(reading.seconds)].steps});
  moments.resize(std::max<size_t>(moments.size(), 1));
  moments.push_back(moments.back());
  return Timeline::of_wall_time(std::move(moments));
}

bool is_heap(const SiteKey& key) { return key.resource == Resource::heap; }
bool is_mapping(const SiteKey& key) { return key.resource == Resource::mmap; }
bool is_pinned(const SiteKey& key) { return traits(key.resource).name == "pinned_memory"; }
// A software renderer keeps these on the host too.
bool is_any_memory(const SiteKey& key) { return key.resource != Resource::tensor; }

// A child that leaves by exit() takes apart what it inherited, and so copies it, in a few bursts.
bool was_teardown(const Cause& copying, const Trace& trace) {
  constexpr int kSteadyWindows = 20;
  constexpr double kLongestTeardown = 15;
  const Growth& growth = copying.growth;
  const bool is_steady = growth.windows_risen >= kSteadyWindows && growth.windows_risen >= 0.9 * growth.windows;
  return trace.ledger->totals().exited != 0 && !is_steady && copying.last_rise - copying.first_rise < kLongestTeardown;
}

}  // namespace

HostMeter::HostMeter(Evidence& evidence) : evidence_(evidence), timeline_(timeline_of(evidence)) {
  const Levels tracer = meter(Meter::tracer);
  for (size_t at = 0; at < evidence.host_readings.size(); ++at) {
    const HostMemory &first = evidence.host_readings[0].memory, &now = evidence.host_readings[at].memory;
    const auto change = [&](uint64_t HostMemory::*field) {
      return static_cast<double>(now.*field) - static_cast<double>(first.*field);
    };
    resident_.push_back(std::max(0.0, static_cast<double>(now.resident) - tracer[at]));
    reserved_.push_back(static_cast<double>(now.reserved));
    // A page that stops being shared was copied, unless it was given back.
    copied_.push_back(std::max(0.0, std::min(0.0, change(&HostMemory::resident)) - change(&HostMemory::inherited)));
  }
}

HostMeter::Levels HostMeter::levels_of(const Group& sites) const {
  const Series series = evidence_.wall.series(sites, Quantity::bytes);
  Levels levels;
  for (const HostReading& reading : evidence_.host_readings)
    levels.push_back(series[evidence_.wall.timeline().slot_at_second(reading.seconds)].last);
  return levels;
}

HostMeter::Levels HostMeter::meter(Meter meter) const { return levels_of({evidence_.wall.meter(meter, kNoDevice)}); }

HostMeter::Levels HostMeter::held(bool (*counts)(const SiteKey&)) const {
  Group sites;
  for (SiteId id = 1; id <= evidence_.wall.count(); ++id)
    if (evidence_.wall[id].key.measure == Measure::held && counts(evidence_.wall[id].key)) sites.push_back(id);
  return levels_of(sites);
}

Series HostMeter::series_of(const Levels& levels) const {
  Series series;
  for (const double level : levels) {
    const double before = series.empty() ? level : series.back().last;
    series.push_back({std::min(before, level), std::max(before, level), level, level > before});
  }
  return series;
}

std::optional<Cause> HostMeter::growth_of(const Levels& levels, Kind kind, double at_least) const {
  const Series series = series_of(levels);
  const Growth growth = judge_growth(series, timeline_);
  if (growth.trend != Trend::leak || growth.of_peaks) return std::nullopt;
  Cause cause{.kind = kind,
              .domain = "host",
              .resource = kind == Kind::fragmentation ? "heap" : "resident_memory",
              .growth = growth,
              .first_rise = timeline_[growth.first].seconds,
              .last_rise = timeline_[growth.last].seconds,
              .is_metered = true};
  cause.rate = {.bytes_per_second = per_second(growth.floor, growth, timeline_),
                .bytes_per_step = per_step(growth.floor, growth, timeline_)};
  const double lasted = cause.last_rise - cause.first_rise;
  if (growth.floor.at(growth.last) - growth.floor.at(growth.warm) < at_least ||
      cause.rate.bytes_per_second < kSlowestGrowth || lasted < kShortestGrowth)
    return std::nullopt;
  cause.live.bytes = static_cast<uint64_t>(
      std::min(growth.floor.live() - growth.floor.start, 1.15 * lasted * *cause.rate.bytes_per_second));
  cause.plot = plot_of(series, timeline_, Quantity::bytes, growth.floor.levels.size() - 1);
  return cause;
}

// What the holes were cut for.
SiteId HostMeter::busiest_heap_site() const {
  SiteId busiest = 0;
  for (SiteId id = 1; id <= evidence_.wall.count(); ++id)
    if (is_heap(evidence_.wall[id].key) &&
        (busiest == 0 || evidence_.wall.slots_active(id) > evidence_.wall.slots_active(busiest)))
      busiest = id;
  return busiest;
}

void HostMeter::add_causes(std::vector<Cause>& causes) const {
  if (resident_.empty()) return;
  const bool has_leak =
      std::ranges::any_of(causes, [](const Cause& cause) { return severity_of(cause) == Severity::error; });
  if (evidence_.trace.process->forked != 0)
    if (auto copying = growth_of(copied_, Kind::copy_on_write, kSmallestGrowth);
        copying && !was_teardown(*copying, evidence_.trace))
      causes.push_back(std::move(*copying));

  // Any leak costs some host memory besides, and is not reported twice.
  auto cause = has_leak ? std::nullopt : growth_of(resident_, Kind::unexplained, kSmallestGrowth);
  if (!cause) return;
  const auto rise = [&](const Levels& levels) {
    const Floor floor = floor_of(series_of(levels), cause->growth.last);
    return (floor.at(cause->growth.last) - floor.at(cause->growth.warm)) /
           (cause->growth.floor.at(cause->growth.last) - cause->growth.floor.at(cause->growth.warm));
  };
  if (rise(held(is_any_memory)) > 0.4) return;
  if (rise(reserved_) < 0.5 && rise(meter(Meter::heap_free)) < 0.5) {
    cause->kind = Kind::bounded;
    cause->excuse = Excuse::first_touch;
  } else if (rise(meter(Meter::heap_free)) >= 0.5 && rise(meter(Meter::heap_used)) < 0.4) {
    cause->kind = Kind::fragmentation;
    cause->resource = "heap";
    if (const SiteId site = busiest_heap_site()) cause->sites = {site};
  }
  causes.push_back(std::move(*cause));
}

std::optional<Account> HostMeter::account(const std::vector<Cause>& causes) const {
  if (resident_.empty()) return std::nullopt;
  const size_t at =
      std::max_element(resident_.begin() + static_cast<ptrdiff_t>(resident_.size() * 85 / 100), resident_.end()) -
      resident_.begin();
  const auto plot = [this](const Levels& levels) {
    return plot_of(series_of(levels), timeline_, Quantity::bytes, levels.size() - 1);
  };
  Account account{.meter_bytes = static_cast<uint64_t>(resident_[at]), .meter = "resident", .plot = plot(resident_)};
  const bool is_forked = evidence_.trace.process->forked != 0;
  if (is_forked) {
    add_part(account, "shared_with_parent", static_cast<double>(evidence_.host_readings[at].memory.inherited));
    add_part(account, "copied_after_fork", copied_[at]);
    account.layers["copied_after_fork"] = plot(copied_);
  }
  // The allocator's own figure is exact, but in a forked child it includes the parent's blocks.
  const Levels exact = meter(Meter::heap_used);
  const std::pair<const char*, Levels> parts[] = {{"heap", exact[at] > 0 && !is_forked ? exact : held(is_heap)},
                                                  {"pinned", held(is_pinned)},
                                                  {"mappings", held(is_mapping)},
                                                  {"heap_free", meter(Meter::heap_free)}};
  for (const auto& [name, levels] : parts) {
    add_part(account, name, levels[at]);
    if (std::ranges::max(levels) > 0) account.layers[name] = plot(levels);
  }

  const LaunchRecord* launch = evidence_.launch;
  if (launch == nullptr || !launch->memory_free) return account;
  account.total_bytes = launch->memory_limit;
  account.free_bytes = launch->memory_free;
  double rate = 0;
  for (const Cause& cause : causes)
    if (severity_of(cause) == Severity::error && (cause.domain == "host" || cause.resource == "pinned_memory"))
      rate += cause.rate.bytes_per_second.value_or(0);
  if (rate > 0) account.seconds_until_full = static_cast<double>(*launch->memory_free) / rate;
  return account;
}

}  // namespace gpuleak
