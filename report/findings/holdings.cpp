#include "report/findings/holdings.h"

#include "report/findings/accounts.h"
#include "report/findings/describe.h"
#include "report/findings/holder_wording.h"
#include "report/model/words.h"

namespace gpuleak {
namespace {

constexpr size_t kListed = 8;

Holding holding_of(const Layer& layer, Level level) {
  return {std::string(layer.label.domain),
          std::string(layer.label.resource),
          device_of(layer.key),
          level.objects,
          has(layer.key.resource, kSized) || level.bytes != 0 ? std::optional(level.bytes) : std::nullopt,
          std::nullopt,
          layer.label.pool.empty() ? std::nullopt : std::optional<std::string>(layer.label.pool)};
}

template <class LevelOf>
Level sum_of(const Group& sites, LevelOf level_of) {
  Level sum;
  for (const SiteId id : sites) sum = {sum.objects + level_of(id).objects, sum.bytes + level_of(id).bytes};
  return sum;
}

uint64_t bytes_of_all(std::span<const Holding> holdings) {
  uint64_t bytes = 0;
  for (const Holding& holding : holdings) bytes += holding.bytes.value_or(0);
  return bytes;
}

// By line, and then what no line holds, so that it adds up to the meter.
std::vector<Holding> held_at_failure(Profile& profile, const SiteKey& failed, size_t slot) {
  const Sites& sites = profile.sites;
  const auto at_failure = [&](SiteId id) { return sites.most_in(id, slot); };
  const bool is_on_device = has(failed.resource, kOnDevice) || failed.resource == Resource::block;
  const bool has_graphics = sites.meter(Meter::graphics, failed.device) != 0;
  std::vector<Holding> lines;
  std::map<std::pair<std::string_view, std::string>, double> free_room;  // by domain and part
  for (const Layer& layer : profile.layers) {
    const Domain domain = traits(layer.key.resource).domain;
    const bool is_in_pool = is_block(layer.key.resource), is_gl = domain == Domain::gl || domain == Domain::egl;
    const bool shares_memory =
        !is_on_device ? domain == traits(failed.resource).domain && !has(layer.key.resource, kOnDevice)
        : is_gl       ? has_graphics
                      : layer.key.device == failed.device && (is_in_pool || has(layer.key.resource, kOnDevice));
    if (layer.key.measure != Measure::held || !shares_memory) continue;
    for (const Group& line : layer.lines) {
      const Level level = sum_of(line, at_failure);
      if (is_in_pool || layer.label.is_segment())
        free_room[{layer.label.domain, free_part_for(layer.label)}] +=
            (is_in_pool ? -1.0 : 1.0) * static_cast<double>(level.bytes);
      if (level.bytes == 0 || layer.label.is_segment()) continue;
      lines.push_back(holding_of(layer, level));
      lines.back().culprit =
          culprit_of({.sites = {std::ranges::max(line, {}, [&](SiteId id) { return at_failure(id).bytes; })}}, profile);
    }
  }
  largest_first(lines);
  const auto add = [&](std::string_view domain, const std::string& resource, uint64_t bytes) {
    if (bytes != 0) lines.push_back({std::string(domain), resource, device_of(failed), 0, bytes});
  };
  const uint64_t unlisted = bytes_of_all(std::span(lines).subspan(std::min(lines.size(), kListed)));
  lines.resize(std::min(lines.size(), kListed));
  add("cuda", "other_lines", unlisted);
  for (const auto& [pool, bytes] : free_room) add(pool.first, pool.second, static_cast<uint64_t>(std::max(0.0, bytes)));
  for (SiteId id = 1; is_on_device && id <= sites.count(); ++id)
    if (sites[id].key.resource == Resource::pool_cache && sites[id].key.device == failed.device)
      add("cuda", "pool_cache", sites.after(id, slot).bytes);
  // A reading that overlaps allocations is only a lower bound, so the next one is asked too.
  const auto reading = [&](Meter meter) -> uint64_t {
    const SiteId id = is_on_device ? sites.meter(meter, failed.device) : 0;
    const auto next = std::ranges::upper_bound(sites.points(id), slot, {}, &Point::epoch);
    return std::max(sites.after(id, slot).bytes, next == sites.points(id).end() ? 0 : next->last_bytes);
  };
  add("cuda", "context", reading(Meter::untraced));
  if (reading(Meter::untraced) == 0) add("cuda", "context_and_other_jobs", reading(Meter::device_untraced));
  return lines;
}

// Each holder's share is of what lines held, which leaves out caches and the context.
void add_holders_at_failure(Finding& finding, Profile& profile) {
  Group sites;
  for (const Layer& layer : profile.layers)
    if (layer.key.measure == Measure::held && has(layer.key.resource, kSized) && !layer.label.is_segment() &&
        device_of(layer.key) == finding.device)
      std::ranges::copy(layer.all(), std::back_inserter(sites));
  const Holders holders = find_holders(profile, sites, true);
  add_holders(finding, holders, profile);
  for (size_t index = 0; finding.holders && index < finding.holders->size(); ++index)
    (*finding.holders)[index].bytes = static_cast<uint64_t>(holders.list[index].bytes);
}

}  // namespace

void largest_first(std::vector<Holding>& holdings) {
  std::ranges::stable_sort(holdings, std::greater(), [](const Holding& holding) {
    return std::pair(holding.bytes.value_or(0), holding.objects);
  });
}

std::vector<Holding> totals_left(Profile& profile) {
  std::map<std::pair<std::string_view, std::string_view>, Holding> totals;
  for (const Layer& layer : profile.layers) {
    const Holding more = holding_of(layer, sum_of(layer.all(), [&](SiteId id) { return profile.sites.left(id); }));
    if (layer.key.measure != Measure::held || more.objects == 0) continue;
    Holding& total = totals.try_emplace({layer.label.domain, layer.label.resource}, Holding{more.domain, more.resource})
                         .first->second;
    total.objects += more.objects;
    if (more.bytes) total.bytes = total.bytes.value_or(0) + *more.bytes;
  }
  std::vector<Holding> holdings;
  holdings.reserve(totals.size());
  for (auto& entry : totals) holdings.push_back(std::move(entry.second));
  largest_first(holdings);
  return holdings;
}

std::vector<Holding> recent_growth(Profile& profile) {
  const size_t from = profile.timeline.as_axis().slot_at_share(0.75);
  std::vector<Holding> holdings;
  for (const Layer& layer : profile.layers) {
    for (const Group& line : layer.lines) {
      const Level then = sum_of(line, [&](SiteId id) { return profile.sites.after(id, from); });
      const Level now = sum_of(line, [&](SiteId id) { return profile.sites.left(id); });
      if (layer.key.measure != Measure::held || now.objects < then.objects || now.bytes < then.bytes || now == then)
        continue;
      holdings.push_back(holding_of(layer, {now.objects - then.objects, now.bytes - then.bytes}));
      if (const Origin& origin = profile.origin(line[0]); origin.has_culprit)
        holdings.back().culprit = profile.stacks.place(origin.line());
    }
  }
  largest_first(holdings);
  holdings.resize(std::min(holdings.size(), kListed));
  return holdings;
}

std::vector<FailedAllocation> failed_allocations(Profile& profile) {
  std::vector<FailedAllocation> failures;
  for (const Layer& layer : profile.layers) {
    if (layer.key.measure != Measure::failed_allocations) continue;
    for (const Group& line : layer.lines) {
      const Series counts = profile.sites.series(line, Quantity::objects);
      const Floor floor = floor_of(counts);
      if (floor.levels.empty()) continue;
      const size_t slot = floor.levels.size() - 1;
      const uint64_t stack =
          profile.sites[std::ranges::max(line, {}, [&](SiteId id) { return profile.sites.acquires(id, slot); })]
              .key.stack;
      failures.push_back({call_of(profile.stacks.frames(stack)).value_or(""),
                          static_cast<uint64_t>(counts.back().last - floor.start), counts[slot].request,
                          profile.timeline[slot], device_of(layer.key), profile.stacks.culprit(stack),
                          held_at_failure(profile, layer.key, slot)});
      failures.back().stack = stack;
    }
  }
  std::ranges::stable_sort(failures, std::greater(), &FailedAllocation::seconds);
  return failures;
}

std::vector<Finding> out_of_memory_findings(Profile& profile, const std::vector<FailedAllocation>& failures) {
  std::vector<Finding> findings;
  for (const FailedAllocation& failure : failures) {
    if (std::ranges::count(findings, failure.device, &Finding::device) != 0) continue;
    const auto line = std::ranges::find_if(failure.held, [](const Holding& held) { return held.objects != 0; });
    Finding finding{.kind = Kind::out_of_memory,
                    .severity = Severity::warning,
                    .domain = line != failure.held.end() ? line->domain : "cuda",
                    .resource = line != failure.held.end() ? line->resource : "device_memory",
                    .device = failure.device,
                    .live = {.bytes = bytes_of_all(failure.held)},
                    .culprit = failure.culprit,
                    .call = failure.call,
                    .stack = with_short_modules(profile.stacks.frames(failure.stack)),
                    .evidence = "Seen directly.",
                    .advice =
                        "Free or shrink the largest of these first. If it should have been gone by then, find what "
                        "still refers to it.",
                    .includes = failure.held,
                    .reason = "seen_directly"};
    finding.summary = fmt::format("{} could not get {} at {}{}, with {} held.", failure.call, size_text(failure.bytes),
                                  duration_text(failure.seconds),
                                  failure.count > 1 ? fmt::format(" (the last of {} failures)", failure.count) : "",
                                  size_text(*finding.live.bytes));
    if (finding.domain == "pool") finding.pool = line->pool;
    add_holders_at_failure(finding, profile);
    findings.push_back(std::move(finding));
  }
  give_ids(findings);
  return findings;
}

}  // namespace gpuleak
