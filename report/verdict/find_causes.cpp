#include <algorithm>
#include <cmath>
#include <map>

#include "report/verdict/cause.h"
#include "report/verdict/high_water.h"

namespace gpuleak {
namespace {

class GroupJudge {
 public:
  GroupJudge(Evidence& evidence, const Group& group)
      : evidence_(evidence),
        trace_(evidence.trace),
        group_(group),
        key_(evidence.sites[group[0]].key),
        sites_(is_host()                      ? evidence.host_paced
               : is_running_threads(evidence) ? evidence.wall
                                              : evidence.sites),
        timeline_(sites_.timeline()) {}

  std::optional<Cause> judge() {
    switch (key_.measure) {
      case Measure::held: return judge_held();
      case Measure::migrations: return judge_migrations();
      case Measure::misuses: return judge_misuses();
      default: return std::nullopt;
    }
  }

 private:
  // A pool's threads go on working unseen, so for them a quiet end of the run is not idle time.
  bool is_running_threads(const Evidence& evidence) const {
    return key_.resource == Resource::thread &&
           std::ranges::none_of(group_, [&](SiteId id) { return evidence.sites[id].holder == Resource::thread; });
  }
  bool is_host() const { return traits(key_.resource).domain == Domain::host; }
  bool is_sized() const { return key_.measure == Measure::held && has(key_.resource, kSized); }

  std::pair<Growth, Quantity> judge_sites(const Group& sites) const {
    if (is_host()) return {judge_growth(sites_.series(sites, Quantity::bytes), timeline_), Quantity::bytes};
    Growth objects = judge_growth(sites_.series(sites, Quantity::objects), timeline_);
    if (!is_sized() || objects.trend == Trend::leak) return {std::move(objects), Quantity::objects};
    Growth bytes = judge_growth(sites_.series(sites, Quantity::bytes), timeline_);
    if (bytes.trend > objects.trend) return {std::move(bytes), Quantity::bytes};
    return {std::move(objects), Quantity::objects};
  }

  // A leak that has filled the device goes on as failed requests from the same line.
  bool grew_until_full(const Growth& growth) const {
    const std::string& line = evidence_.stacks.origin(key_.stack).key;
    const auto failures = std::ranges::find_if(evidence_.groups, [&](const Group& other) {
      const SiteKey& key = sites_[other[0]].key;
      return key.measure == Measure::failed_allocations && key.device == key_.device &&
             evidence_.stacks.origin(key.stack).key == line;
    });
    if (failures == evidence_.groups.end() || growth.windows_risen < 5) return false;
    Group together = group_;
    together.insert(together.end(), failures->begin(), failures->end());
    const Series held = sites_.series(group_, Quantity::objects);
    return !dips_of(held, floor_of(held), timeline_).any &&
           judge_growth(sites_.series(together, Quantity::objects), timeline_).trend == Trend::leak;
  }

  // A small leak can hide among its line's other stacks.
  Group members_that_leak() const {
    Group leaking;
    for (const SiteId id : group_)
      if (group_.size() > 1 && sites_.slots_active(id) >= 5 && judge_sites({id}).first.trend == Trend::leak)
        leaking.push_back(id);
    return leaking;
  }

  // Leaves out the stacks that only set up, or that give everything back.
  Group contributors(const Growth& growth, Quantity quantity) const {
    if (group_.size() == 1 || growth.of_peaks) return group_;
    const double from = timeline_[growth.first].share(), span = timeline_[growth.last].share() - from;
    const size_t set_up = timeline_.slot_at(from + span / 20);
    const double usual =
        (growth.floor.at(growth.last) - growth.floor.at(growth.warm)) / std::max(1, growth.windows_risen);
    Group kept;
    for (const SiteId id : group_) {
      const Series series = sites_.series(id, quantity);
      const Floor floor = floor_of(series, growth.limit);
      const bool lasts = series[growth.warm].last > 0 || series[growth.last].high > 0;
      if (floor.live() > 0 && lasts && !only_temporaries(series, floor) &&
          (floor.live() > floor.at(set_up) || floor.live() <= std::ceil(usual)))
        kept.push_back(id);
    }
    return kept.empty() ? group_ : kept;
  }

  static bool only_temporaries(const Series& series, const Floor& floor) {
    size_t returns_to_zero = 0;
    for (size_t slot = 1; slot + 1 < floor.levels.size(); ++slot)
      returns_to_zero += series[slot].high > 0 && floor.at(slot) == 0;
    return returns_to_zero > 0 && floor.before(floor.levels.size() * 9 / 10) == 0;
  }

  // Objects that are replaced one by one move from the line that first made them to the line that remakes them.
  bool only_replaces_others(const Growth& growth, Quantity quantity) const {
    constexpr int kParts = 8;
    Group others;
    for (SiteId id = 1; id <= sites_.count(); ++id) {
      const SiteKey& key = sites_[id].key;
      if (key.measure == key_.measure && key.resource == key_.resource && key.device == key_.device &&
          !std::ranges::binary_search(group_, id))
        others.push_back(id);
    }
    const Series rest = sites_.series(others, quantity);
    const double from = timeline_[growth.warm].share(), span = timeline_[growth.last].share() - from;
    const auto slot_of = [&](double part) {
      return timeline_.slot_at(from + span * std::clamp<double>(part, 0, kParts) / kParts) - (part >= kParts ? 1 : 0);
    };
    // One heavy sample of a temporary can outweigh a whole leak, so the heap's level is a mean.
    const double reach = key_.resource == Resource::heap ? 0.5 : 0;
    const auto level = [&](int part) {
      const size_t last = slot_of(part + reach), first = std::min(slot_of(part - reach), last);
      double sum = 0;
      for (size_t slot = first; slot <= last; ++slot) sum += rest[slot].last;
      return sum / static_cast<double>(last - first + 1);
    };
    int falls = 0;
    for (int part = 0; part < kParts; ++part) falls += level(part + 1) < level(part) ? 1 : 0;
    return falls > kParts / 2 &&
           level(0) - level(kParts) >= 0.75 * (growth.floor.at(growth.last) - growth.floor.at(growth.warm));
  }

  // Each stretch has its own variance, since the rate of sampling changes: one early sample can outweigh all the rest.
  static double sampling_error(const Series& samples, const Series& bytes, size_t last_slot, double block) {
    double variance = 0, total = 0;
    for (size_t slot = 0; slot <= last_slot; ++slot) {
      const double gained = bytes[slot].last - (slot == 0 ? 0 : bytes[slot - 1].last);
      if (gained <= 0) continue;
      const double count = std::max(1.0, samples[slot].last - (slot == 0 ? 0 : samples[slot - 1].last));
      variance += gained * std::max(0.0, gained / count - block);
      total += gained;
    }
    return total == 0 ? 0 : std::sqrt(variance * bytes[last_slot].last / total);
  }

  // The ledger counts samples. Each stands for the more blocks, and is the less certain, the smaller its block.
  static void estimate_blocks(Cause& cause, const Series& samples, const Series& levels, size_t slot, double block) {
    const auto bytes = static_cast<double>(*cause.live.bytes);
    block = std::clamp(block, 1.0, std::max(1.0, bytes / std::max(1.0, static_cast<double>(*cause.live.objects))));
    cause.bytes_error =
        static_cast<uint64_t>(sampling_error(samples, levels, std::min(slot, levels.size() - 1), block));
    cause.live.objects = std::llround(bytes / block);
    if (cause.rate.bytes_per_second) cause.rate.objects_per_second = *cause.rate.bytes_per_second / block;
    if (cause.rate.bytes_per_step) cause.rate.objects_per_step = *cause.rate.bytes_per_step / block;
  }

  Cause measure(Kind kind, Group sites, Growth growth) const {
    const Label label = evidence_.label(sites[0]);
    Cause cause{.kind = kind,
                .domain = std::string(label.domain),
                .resource = std::string(label.resource),
                .device = device_of(key_),
                .growth = std::move(growth)};
    cause.known = label.known;
    cause.first_rise = timeline_[cause.growth.first].seconds;
    cause.last_rise = timeline_[cause.growth.last].seconds;
    const bool grows = cause.growth.trend == Trend::leak;
    const Series objects = sites_.series(sites, Quantity::objects), bytes = sites_.series(sites, Quantity::bytes);
    const auto fill = [&](const Series& series, auto& live, auto& each_second, auto& each_step) {
      const Floor floor = floor_like(cause.growth, series, timeline_);
      live = static_cast<uint64_t>(kind == Kind::unmatched ? series.back().last : floor.live());
      if (!grows) return;
      each_second = per_second(floor, cause.growth, timeline_);
      each_step = per_step(floor, cause.growth, timeline_);
    };
    fill(objects, cause.live.objects, cause.rate.objects_per_second, cause.rate.objects_per_step);
    if (is_sized()) fill(bytes, cause.live.bytes, cause.rate.bytes_per_second, cause.rate.bytes_per_step);
    const bool by_bytes = cause.live.bytes.value_or(0) != 0;
    const size_t end = grows && !cause.growth.stopped ? cause.growth.floor.levels.size() - 1 : timeline_.slots() - 1;
    cause.plot = plot_of(by_bytes ? bytes : objects, timeline_, by_bytes ? Quantity::bytes : Quantity::objects, end,
                         grows ? plot_start(cause.growth, timeline_) : 0);
    const size_t at = kind == Kind::unmatched ? timeline_.slots() - 1 : cause.growth.last;
    std::map<std::string_view, uint64_t> bytes_by_line;
    for (const SiteId id : sites) bytes_by_line[evidence_.origin(id).key] += sites_.level_in(id, at).bytes;
    std::ranges::stable_sort(sites, std::greater(), [&](SiteId id) {
      const Level level = sites_.level_in(id, at);
      return std::tuple(bytes_by_line[evidence_.origin(id).key], level.bytes, level.objects);
    });
    if (key_.resource == Resource::heap)
      estimate_blocks(cause, objects, bytes, at, static_cast<double>(sites_[sites[0]].last_request));
    cause.sites = std::move(sites);
    return cause;
  }

  std::optional<Cause> judge_held() const {
    constexpr double kSmallestHostPeak = 128 << 10;
    if (is_host() &&
        std::ranges::max(sites_.series(group_, Quantity::bytes), {}, &Sample::high).high < kSmallestHostPeak)
      return std::nullopt;
    auto [growth, quantity] = judge_sites(group_);
    if (growth.trend != Trend::leak && grew_until_full(growth)) growth.trend = Trend::leak;
    if (is_sized()) {
      if (auto steps = high_water_steps(sites_.series(group_, Quantity::bytes), timeline_); !steps.empty()) {
        Cause cause = measure(Kind::high_water, group_,
                              {.floor = growth.floor, .last = timeline_.slot_at_second(steps.back().seconds)});
        cause.live.bytes = steps.back().held_bytes;
        cause.live.objects = std::max<uint64_t>(1, cause.live.objects.value_or(0));
        cause.records = std::move(steps);
        return cause;
      }
    }
    if (growth.trend == Trend::leak && only_replaces_others(growth, quantity))
      growth.trend = Trend::bounded;
    else if (growth.trend == Trend::leak)
      return measure(Kind::leak, contributors(growth, quantity), growth);
    else if (const Group leaking = members_that_leak(); !leaking.empty()) {
      Growth together = judge_sites(leaking).first;
      return measure(Kind::leak, leaking, together.trend == Trend::leak ? together : judge_sites({leaking[0]}).first);
    }

    const Series objects = sites_.series(group_, Quantity::objects);
    const bool left_over = objects.back().last > 0, lasted = objects[timeline_.slot_at(0.9)].high > 0;
    if (growth.trend == Trend::undecided) return measure(left_over ? Kind::unmatched : Kind::bounded, group_, growth);
    if (growth.trend == Trend::bounded && (left_over || lasted)) return measure(Kind::bounded, group_, growth);
    // A process that has not exited may just be in the middle of a step.
    const size_t late = timeline_.slot_at(0.75);
    const bool in_flight = trace_.ledger->totals().exited == 0 && key_.resource != Resource::graphics_map &&
                           growth.floor.levels.size() > late + 1 && growth.floor.at(late) == 0;
    if (left_over && !in_flight) return measure(Kind::unmatched, group_, growth);
    return std::nullopt;
  }

  std::optional<Cause> judge_migrations() const {
    Growth growth = judge_sites(group_).first;
    if (growth.trend != Trend::leak) return std::nullopt;
    return measure(Kind::thread_migration, group_, std::move(growth));
  }

  std::optional<Cause> judge_misuses() const {
    const Series counts = sites_.series(group_, Quantity::objects);
    if (counts.back().last <= counts.front().low) return std::nullopt;
    return measure(Kind::misuse, group_, {.floor = floor_of(counts), .last = counts.size() - 1});
  }

  Evidence& evidence_;
  const Trace& trace_;
  const Group& group_;
  const SiteKey key_;
  const Sites& sites_;
  const Timeline& timeline_;
};

}  // namespace

std::vector<Cause> find_causes(Evidence& evidence) {
  std::vector<Cause> causes;
  for (const Group& group : evidence.groups)
    if (auto cause = GroupJudge(evidence, group).judge()) causes.push_back(std::move(*cause));
  return causes;
}

std::optional<int> device_of(const SiteKey& key) {
  return key.device < 0 || key.device >= kFirstGlDevice ? std::nullopt : std::optional<int>(key.device);
}

// A slow start would squeeze the growth into the last few columns.
size_t plot_start(const Growth& growth, const Timeline& timeline) {
  const double warm = timeline[growth.warm].seconds;
  return std::min(growth.warm, timeline.slot_at_second(warm - 0.5 * (timeline[growth.last].seconds - warm)) + 1);
}

Plot plot_of(const Series& series, const Timeline& timeline, Quantity quantity, size_t last_slot, size_t first_slot) {
  constexpr int kValues = 48;
  Plot plot{timeline[first_slot].seconds, timeline[last_slot + (last_slot + 1 == timeline.slots() ? 1 : 0)].seconds,
            quantity == Quantity::bytes ? "bytes" : "objects"};
  size_t from = first_slot;
  for (int index = 1; index <= kValues; ++index) {
    const double until = plot.from_seconds + (plot.to_seconds - plot.from_seconds) * index / kValues;
    const size_t to = std::clamp(timeline.slot_at_second(until), std::min(first_slot, last_slot), last_slot);
    double highest = from > to ? series[to].last : 0;
    for (; from <= to; ++from) highest = std::max(highest, series[from].high);
    plot.values.push_back(static_cast<uint64_t>(std::max(highest, 0.0)));
  }
  return plot;
}

Severity severity_of(const Cause& cause) {
  switch (cause.kind) {
    case Kind::thread_migration: return cause.is_metered ? Severity::error : Severity::warning;
    // The whole device's figure may be another job's doing.
    case Kind::unexplained: return cause.is_device_wide && !cause.kept ? Severity::warning : Severity::error;
    case Kind::high_water:
    case Kind::misuse: return Severity::warning;
    case Kind::bounded:
    case Kind::unmatched: return Severity::note;
    default: return Severity::error;
  }
}

}  // namespace gpuleak
