// Finds growth in what a device's meter shows beyond the ledger, and decides what causes it.
#include "report/verdict/inquiry.h"

namespace gpuleak {
namespace {

constexpr double kPage = 2 << 20;          // a driver rounds an allocation up by at most this
constexpr double kSmallestStep = 1 << 20;  // assumed of a meter whose rises show no common step

class DeviceJudge {
 public:
  DeviceJudge(Inquiry& inquiry, int8_t device)
      : inquiry_(inquiry),
        sites_(inquiry.profile.sites),
        device_(device),
        is_wide_(sites_.meter(Meter::process, device) == 0) {}

  std::optional<Cause> judge() {
    if (!find_growth()) return std::nullopt;
    // A driver loads code and fills pools of its own, which is no pile of the user's.
    cause_.kind = is_of_leak(cause_.reason) ? Kind::unexplained : Kind::bounded;
    if (cause_.kind == Kind::bounded) return cause_;
    const std::vector<Cause*> leaks = traced_leaks();
    const ProbeResults probes = read_probes(inquiry_.profile, device_, leaks);
    cause_.kept = probes.largest;
    if (!cause_.kept && is_explained_by(leaks)) return std::nullopt;
    if (!blame_threads(probes) && cause_.kept) {
      cause_.sites = {cause_.kept->site};
      cause_.kept->only_on_new_threads = false;  // they were ruled out, although every probe was on one
    }
    if (cause_.kind == Kind::unexplained && is_wide_ && !cause_.kept) cause_.reason = Reason::maybe_neighbour;
    cause_.line = inquiry_.profile.origin(cause_.site()).line();
    return cause_;
  }

 private:
  static double grown(const Floor& floor, size_t from, size_t to) { return floor.at(to) - floor.at(from); }

  // Readings come by the clock, so a busy machine leaves gaps, which must not look like pauses of the growth. A rise is
  // spread over the calls since the reading before. The series ends with its last reading.
  void fill_between_readings(Series& series, SiteId meter) const {
    const Axis& calls = inquiry_.profile.work.device_calls;
    const auto readings = sites_.points(meter);
    const auto rose = [](const Point& reading) { return reading.acquires != 0; };
    // Formats 1 and 2 kept only the readings that moved, and a few steps must stay steps.
    if (inquiry_.profile.trace.format < 3 || std::ranges::count_if(readings, rose) < kParameters.enough) return;
    for (size_t at = 1; at < readings.size(); ++at) {
      const size_t from = readings[at - 1].epoch, to = readings[at].epoch;
      const double before = series[from].last, rise = series[to].last - before, length = calls.over(from + 1, to);
      for (size_t slot = from + 1; slot <= to && rise > 0 && length > 0; ++slot) {
        const double low = series[slot - 1].last, level = before + rise * calls.over(from + 1, slot) / length;
        series[slot] = {low, std::max(level, series[slot].high), level, level > low};
      }
    }
    series.resize(readings.back().epoch + 1);
  }

  bool find_growth() {
    const SiteId meter = sites_.meter(is_wide_ ? Meter::device_untraced : Meter::untraced, device_);
    if (meter == 0) return false;
    const auto first = static_cast<double>(
        sites_.left(sites_.meter(is_wide_ ? Meter::first_device_untraced : Meter::first_untraced, device_)).bytes);
    Series series = sites_.series(meter, Quantity::bytes);
    for (Sample& sample : series)
      for (double* level : {&sample.low, &sample.high, &sample.last}) *level = std::max(0.0, *level - first);
    fill_between_readings(series, meter);
    cause_ = {.sites = {meter},
              .label = {"driver", "device_memory"},
              .device = device_of(sites_[meter].key),
              .is_device_wide = is_wide_,
              .levels = std::move(series)};
    return judge_meter(inquiry_, cause_, kPage, inquiry_.profile.undriven_axis());
  }

  std::vector<Cause*> traced_leaks() {
    const bool has_graphics = sites_.meter(Meter::graphics, device_) != 0;
    std::vector<Cause*> leaks;
    for (Cause& cause : inquiry_.causes) {
      if (!is_error(cause) || cause.is_metered) continue;
      const auto is_here = [this](const Cause& part) { return !part.device || part.device == device_; };
      const std::string_view domain = cause.label.domain;
      if (domain == "gl" || domain == "egl"
              ? has_graphics
              : (domain == "cuda" || domain == "torch" || (domain == "pool" && !cause.is_host())) &&
                    (is_here(cause) || std::ranges::any_of(cause.included, is_here)))
        leaks.push_back(&cause);
    }
    return leaks;
  }

  // Only the meter tells what a CUDA context costs.
  bool share_among_contexts(std::vector<Cause*> leaks) const {
    std::erase_if(leaks, [this](Cause* leak) { return sites_[leak->site()].key.resource != Resource::cuda_context; });
    double contexts = 0;
    for (const Cause* leak : leaks) contexts += static_cast<double>(leak->live.objects.value_or(0));
    if (contexts == 0) return false;
    for (Cause* leak : leaks) {
      const double share = static_cast<double>(leak->live.objects.value_or(0)) / contexts;
      leak->grown = static_cast<double>(leak->live.bytes.value_or(0)) + share * cause_.grown;
      leak->live.bytes = static_cast<uint64_t>(leak->grown);
      leak->pace.bytes = leak->pace.objects.value_or(0) * cause_.grown / contexts;
    }
    return true;
  }

  // Objects cost the driver more than their stated bytes, and some state none. Small ones share its pages.
  bool is_explained_by(const std::vector<Cause*>& leaks) const {
    if (!is_wide_ && share_among_contexts(leaks)) return true;
    for (Cause* leak : leaks) {
      const auto objects = static_cast<double>(leak->live.objects.value_or(0)),
                 stated = static_cast<double>(leak->live.bytes.value_or(0));
      if (stated > 0 ? cause_.grown > std::min(kPage * objects, stated) + 2 * kPage : leak->suppressed_by.has_value())
        continue;
      if (!is_wide_) leak->metered_beside += *cause_.live.bytes;
      return true;
    }
    return false;
  }

  Group sites_that_count(Measure measure) const {
    Group group;
    for (SiteId id = 1; id <= sites_.count(); ++id) {
      const SiteKey& key = sites_[id].key;
      if (key.measure == measure && (key.device == device_ || key.device == kNoDevice)) group.push_back(id);
    }
    std::ranges::stable_sort(group, std::greater(), [this](SiteId id) { return sites_[id].threads; });
    return group;
  }

  // The bytes for each count, if the meter rose when the count did, and only then.
  std::optional<double> bytes_per_count(const Group& group) const {
    constexpr int kParts = 5;
    constexpr double kFewestThreads = 4;
    const Trend& growth = cause_.trend;
    const Floor counts = floor_of(sites_.series(group, Quantity::objects));
    const double threads = grown(counts, growth.warm, growth.last),
                 bytes = grown(growth.floor, growth.warm, growth.last);
    if (threads < kFewestThreads) return std::nullopt;
    const Axis& axis = cause_.loop.is_undriven ? inquiry_.profile.undriven_axis() : *cause_.loop.course.axis;
    const double from = axis.before[growth.warm], span = axis.before[growth.last] - from;
    for (int part = 0; part < kParts; ++part) {
      const size_t begin = axis.slot_at(from + span * part / kParts),
                   end = axis.slot_at(from + span * (part + 1) / kParts);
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
    if (is_migration) cause_.label.resource = "context";
    return true;
  }

  double meter_step() const {
    const auto readings = sites_.points(sites_.meter(is_wide_ ? Meter::device_untraced : Meter::untraced, device_));
    uint64_t step = 0;
    for (size_t at = 1; at < readings.size(); ++at)
      if (readings[at].epoch > cause_.trend.warm && readings[at].epoch <= cause_.trend.last &&
          readings[at].last_bytes > readings[at - 1].last_bytes)
        step = std::gcd(step, readings[at].last_bytes - readings[at - 1].last_bytes);
    return std::max(static_cast<double>(step), kSmallestStep);
  }

  Inquiry& inquiry_;
  const Sites& sites_;
  const int8_t device_;
  const bool is_wide_;
  Cause cause_;
};

}  // namespace

void judge_device_meters(Inquiry& inquiry) {
  std::vector<Cause> found;
  for (const int8_t device : metered_devices(inquiry.profile.sites))
    if (auto cause = DeviceJudge(inquiry, device).judge()) found.push_back(std::move(*cause));
  std::ranges::stable_sort(found, std::greater(), [](const Cause& cause) { return cause.live.bytes; });

  for (Cause& cause : found) {
    const auto is_alike = [&cause](const Cause& other) {
      return other.kind == cause.kind && other.line == cause.line && cause.line != 0;
    };
    std::erase_if(inquiry.causes, [&](const Cause& other) {
      return is_alike(other) && other.kind == Kind::thread_migration && !other.is_metered;
    });
    const auto same =
        std::ranges::find_if(inquiry.causes, [&](const Cause& other) { return other.is_metered && is_alike(other); });
    if (same == inquiry.causes.end()) {
      inquiry.causes.push_back(std::move(cause));
      continue;
    }
    // Moves are not counted by device, so each device's growth was spread over all of them.
    if (!same->kept && !cause.kept && same->sites == cause.sites && same->bytes_per_thread)
      *same->bytes_per_thread += cause.bytes_per_thread.value_or(0);
    include(*same, std::move(cause));
  }
}

}  // namespace gpuleak
