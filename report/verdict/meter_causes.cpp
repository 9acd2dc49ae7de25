// Finds growth in what a device's meter shows beyond the ledger, and decides what causes it.
#include <algorithm>
#include <numeric>

#include "report/verdict/accounts.h"
#include "report/verdict/probes.h"

namespace gpuleak {
namespace {

constexpr double kSmallestGrowth = 2 << 20;
constexpr double kLargestPadding = 2 << 20;  // a driver rounds an allocation up by at most its page
constexpr double kSmallestStep = 1 << 20;    // assumed of a meter whose rises show no common step

class DeviceJudge {
 public:
  DeviceJudge(Evidence& evidence, int8_t device, std::vector<Cause>& causes)
      : evidence_(evidence),
        device_(device),
        causes_(causes),
        is_wide_(evidence.wall.meter(Meter::process, device) == 0) {}

  std::optional<Cause> judge() {
    // Growth may follow the program's calls and pause with them, or go on without any.
    if (!find_growth(evidence_.sites) && !find_growth(evidence_.wall)) return std::nullopt;
    const std::vector<Cause*> leaks = traced_leaks();
    const ProbeResults probes = read_probes(evidence_, device_, leaks);
    cause_.kept = probes.largest;
    if (!cause_.kept && is_explained_by(leaks)) return std::nullopt;
    if (!blame_threads(probes) && cause_.kept) {
      cause_.sites = {site_of(cause_.kept->stack)};
      cause_.kept->only_on_new_threads = false;  // they were ruled out, although every probe was on one
    }
    return cause_;
  }

 private:
  const Timeline& timeline() const { return sites_->timeline(); }
  double grown(const Floor& floor, size_t from, size_t to) const { return floor.at(to) - floor.at(from); }

  bool find_growth(const Sites& sites) {
    sites_ = &sites;
    const SiteId meter = sites.meter(is_wide_ ? Meter::device_untraced : Meter::untraced, device_);
    if (meter == 0) return false;
    const auto first = static_cast<double>(
        sites.left(sites.meter(is_wide_ ? Meter::first_device_untraced : Meter::first_untraced, device_)).bytes);
    Series series = sites.series(meter, Quantity::bytes);
    for (Sample& sample : series)
      for (double* level : {&sample.low, &sample.high, &sample.last}) *level = std::max(0.0, *level - first);
    Growth growth = judge_growth(series, timeline());
    if (growth.trend != Trend::leak || growth.of_peaks ||
        grown(growth.floor, growth.warm, growth.last) < kSmallestGrowth)
      return false;

    cause_ = {.kind = Kind::unexplained,
              .sites = {meter},
              .domain = "driver",
              .resource = "device_memory",
              .device = device_of(sites[meter].key),
              .first_rise = timeline()[growth.first].seconds,
              .last_rise = timeline()[growth.last].seconds,
              .is_metered = true,
              .is_device_wide = is_wide_};
    cause_.rate = {.bytes_per_second = per_second(growth.floor, growth, timeline()),
                   .bytes_per_step = per_step(growth.floor, growth, timeline())};
    // What the driver loaded once, early on, is not part of the growth.
    const double in_all = growth.floor.live() - growth.floor.start;
    const double share = (timeline()[growth.last].share() - timeline()[growth.first].share()) /
                         (timeline()[growth.last].share() - timeline()[growth.warm].share());
    const double steady = grown(growth.floor, growth.warm, growth.last) * share;
    cause_.live.bytes = static_cast<uint64_t>(in_all <= 1.3 * steady ? in_all : steady);
    cause_.plot =
        plot_of(series, timeline(), Quantity::bytes, growth.floor.levels.size() - 1, plot_start(growth, timeline()));
    cause_.growth = std::move(growth);
    return true;
  }

  std::vector<Cause*> traced_leaks() {
    const bool has_graphics = sites_->meter(Meter::graphics, device_) != 0;
    std::vector<Cause*> leaks;
    for (Cause& cause : causes_) {
      if (severity_of(cause) != Severity::error || cause.is_metered) continue;
      const auto is_here = [this](const Cause& part) { return !part.device || part.device == device_; };
      const bool is_gl = cause.domain == "gl" || cause.domain == "egl",
                 is_cuda = cause.domain == "cuda" || cause.domain == "torch";
      if ((is_gl && has_graphics) || (is_cuda && (is_here(cause) || std::ranges::any_of(cause.included, is_here))))
        leaks.push_back(&cause);
    }
    return leaks;
  }

  // Objects cost the driver more than their stated bytes, and some state none.
  bool is_explained_by(const std::vector<Cause*>& leaks) const {
    for (Cause* leak : leaks) {
      const bool is_counted = has((*sites_)[leak->site()].key.resource, kOnDevice) || leak->resource == "tensor";
      if (is_counted && *cause_.live.bytes > kLargestPadding * static_cast<double>(leak->live.objects.value_or(0) + 2))
        continue;
      if (!is_wide_) leak->metered_beside += *cause_.live.bytes;
      return true;
    }
    return false;
  }

  SiteId site_of(uint64_t stack) const {
    for (SiteId id = 1; id <= sites_->count(); ++id)
      if ((*sites_)[id].key.stack == stack && (*sites_)[id].key.measure == Measure::probes) return id;
    return cause_.site();
  }

  Group sites_that_count(Measure measure) const {
    Group group;
    for (SiteId id = 1; id <= sites_->count(); ++id) {
      const SiteKey& key = (*sites_)[id].key;
      if (key.measure == measure && (key.device == device_ || key.device == kNoDevice)) group.push_back(id);
    }
    std::ranges::stable_sort(group, std::greater(), [this](SiteId id) { return (*sites_)[id].threads; });
    return group;
  }

  // The bytes for each count, if the meter rose when the count did, and only then.
  std::optional<double> bytes_per_count(const Group& group) const {
    constexpr int kParts = 5;
    constexpr double kFewestThreads = 4;
    const Growth& growth = cause_.growth;
    const Floor counts = floor_of(sites_->series(group, Quantity::objects));
    const double threads = grown(counts, growth.warm, growth.last),
                 bytes = grown(growth.floor, growth.warm, growth.last);
    if (threads < kFewestThreads) return std::nullopt;
    const double from = timeline()[growth.warm].share(), span = timeline()[growth.last].share() - from;
    for (int part = 0; part < kParts; ++part) {
      const size_t begin = timeline().slot_at(from + span * part / kParts),
                   end = timeline().slot_at(from + span * (part + 1) / kParts);
      if (grown(growth.floor, begin, end) / bytes > 2.5 * (grown(counts, begin, end) + 0.5) / threads + 0.02)
        return std::nullopt;
    }
    return bytes / threads;
  }

  bool blame_threads(const ProbeResults& probes) {
    const Group moves = sites_that_count(Measure::migrations), uses = sites_that_count(Measure::thread_uses);
    const auto per_move = bytes_per_count(moves), per_use = bytes_per_count(uses);
    if (!per_move && !per_use) return false;
    const double each = per_move ? *per_move : *per_use;
    // A call that keeps only a sliver of the growth is not its cause.
    if (cause_.kept && cause_.kept->only_on_new_threads && cause_.kept->bytes < each / 4) cause_.kept.reset();

    bool is_migration = per_move.has_value();
    if (cause_.kept) {
      const std::string& call = cause_.kept->call;
      const bool is_interop = call.starts_with("cuGraphics") || !call.starts_with("cu");
      const bool loads_code = call.starts_with("cuModule") || call.starts_with("cuLibrary");
      is_migration = is_migration && is_interop;
      if (!cause_.kept->only_on_new_threads || loads_code ||
          !(is_migration || (per_use && (cause_.kept->on_first_call || is_interop))))
        return false;
    } else if (is_wide_ || static_cast<double>(probes.probes_on_new_threads) * each >= 4 * meter_step()) {
      return false;  // enough was probed to have seen it, had the new threads' calls kept it
    }
    cause_.kind = is_migration ? Kind::thread_migration : Kind::thread_growth;
    cause_.sites = is_migration ? moves : uses;
    cause_.bytes_per_thread = is_migration ? per_move : per_use;
    // The few rises of a coarse meter that fell inside probes point to the call, but do not measure it.
    if (cause_.kept && meter_step() > 2 * each &&
        cause_.kept->bytes * static_cast<double>(cause_.kept->probes) < 8 * meter_step())
      cause_.kept.reset();
    if (cause_.kept && is_migration && cause_.kept->bytes > 1.5 * each) cause_.bytes_per_thread = cause_.kept->bytes;
    if (is_migration) cause_.resource = "context";
    return true;
  }

  double meter_step() const {
    const Floor& floor = cause_.growth.floor;
    uint64_t step = 0;
    for (size_t slot = cause_.growth.warm + 1; slot <= cause_.growth.last; ++slot)
      if (floor.at(slot) > floor.before(slot))
        step = std::gcd(step, static_cast<uint64_t>(floor.at(slot) - floor.before(slot)));
    return std::max(static_cast<double>(step), kSmallestStep);
  }

  Evidence& evidence_;
  const int8_t device_;
  std::vector<Cause>& causes_;
  const bool is_wide_;
  const Sites* sites_ = nullptr;
  Cause cause_;
};

}  // namespace

void add_meter_causes(std::vector<Cause>& causes, Evidence& evidence) {
  std::vector<Cause> found;
  for (const int8_t device : metered_devices(evidence))
    if (auto cause = DeviceJudge(evidence, device, causes).judge()) found.push_back(std::move(*cause));
  std::ranges::stable_sort(found, std::greater(), [](const Cause& cause) { return cause.live.bytes; });

  const auto origin = [&](const Cause& cause) {
    return evidence.stacks.origin(evidence.sites[cause.site()].key.stack).key;
  };
  for (Cause& cause : found) {
    std::erase_if(causes, [&](const Cause& other) {
      return cause.kind == Kind::thread_migration && other.kind == cause.kind && !other.is_metered &&
             origin(other) == origin(cause);
    });
    const auto same = std::ranges::find_if(causes, [&](const Cause& other) {
      return other.is_metered && other.kind == cause.kind && !origin(cause).empty() && origin(other) == origin(cause);
    });
    if (same == causes.end()) {
      causes.push_back(std::move(cause));
    } else {
      // Moves are not counted by device, so each device's growth was spread over all of them.
      if (!same->kept && !cause.kept && same->sites == cause.sites && same->bytes_per_thread)
        *same->bytes_per_thread += cause.bytes_per_thread.value_or(0);
      include(*same, std::move(cause));
    }
  }
}

}  // namespace gpuleak
