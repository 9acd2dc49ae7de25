#include "report/verdict/accounts.h"

#include <algorithm>

namespace gpuleak {
namespace {

constexpr const char* kSegments = "torch_cache";

double rate_on(const Cause& cause, std::optional<int> device, bool has_graphics) {
  const bool is_gl = cause.domain == "gl" || cause.domain == "egl";
  const bool is_host =
      cause.domain == "host" || cause.resource == "pinned_memory" || cause.resource == "registered_memory";
  const bool is_here = !is_host && (is_gl ? has_graphics : cause.device == device);
  double rate = is_here ? cause.rate.bytes_per_second.value_or(0) : 0;
  if (is_here && cause.last_rise > cause.first_rise)
    rate += static_cast<double>(cause.metered_beside) / (cause.last_rise - cause.first_rise);
  // A cause's rate counts its parts, which may be elsewhere.
  for (const Cause& part : cause.included)
    rate += rate_on(part, device, has_graphics) - (is_here ? part.rate.bytes_per_second.value_or(0) : 0);
  return rate;
}

class Accountant {
 public:
  Accountant(Evidence& evidence, int8_t device)
      : evidence_(evidence),
        sites_(evidence.wall),
        device_(device),
        is_wide_(sites_.meter(Meter::process, device) == 0),
        has_graphics_(sites_.meter(Meter::graphics, device) != 0),
        meter_(sites_.series(sites_.meter(is_wide_ ? Meter::device_used : Meter::process, device), Quantity::bytes)) {
    for (SiteId id = 1; id <= sites_.count(); ++id)
      if (std::string part = part_of(id); !part.empty()) parts_[part].push_back(id);
  }

  Account draw_up(const std::vector<Cause>& causes) {
    const size_t slot = slot_before_teardown(
        std::ranges::none_of(causes, [](const Cause& cause) { return severity_of(cause) == Severity::error; }));
    Account account{.device = device_of({.device = device_}),
                    .meter_bytes = static_cast<uint64_t>(meter_[slot].last),
                    .meter = is_wide_ ? "device" : "process",
                    .plot = plot_of(meter_, sites_.timeline(), Quantity::bytes, meter_.size() - 1)};
    for (const auto& [part, group] : parts_) {
      const Series series = sites_.series(group, Quantity::bytes);
      account.layers[part] = plot_of(series, sites_.timeline(), Quantity::bytes, series.size() - 1);
      if (part == kSegments) {
        split_segments(account, series[slot].last, slot);
      } else {
        add_part(account, part, series[slot].last);
      }
    }
    for (const char* always : {"cuda", "gl"}) account.parts.try_emplace(always, 0);
    add_part(account, is_wide_ ? "context_and_other_jobs" : "context",
             reading(is_wide_ ? Meter::first_device_untraced : Meter::first_untraced, meter_.size()));

    const double total = reading(Meter::device_total, meter_.size());
    if (total == 0) return account;
    account.total_bytes = total;
    account.free_bytes = std::max(0.0, total - reading(Meter::device_used, slot));
    double rate = 0;
    for (const Cause& cause : causes)
      if (severity_of(cause) == Severity::error) rate += rate_on(cause, account.device, has_graphics_);
    if (rate > 0) account.seconds_until_full = static_cast<double>(*account.free_bytes) / rate;
    return account;
  }

 private:
  double reading(Meter meter, size_t slot) const {
    return static_cast<double>(sites_.level_after(sites_.meter(meter, device_), slot).bytes);
  }

  // Tensors lie inside segments, so they are kept apart until split_segments().
  std::string part_of(SiteId id) {
    const SiteKey& key = sites_[id].key;
    const Domain domain = traits(key.resource).domain;
    if (key.measure != Measure::held || !has(key.resource, kSized)) return "";
    if (domain == Domain::gl || domain == Domain::egl) return has_graphics_ ? "gl" : "";
    if (key.device != device_ || (!has(key.resource, kOnDevice) && key.resource != Resource::tensor)) return "";
    const Label label = evidence_.label(id);
    const bool is_named = label.known != nullptr && !label.known->part.empty();
    std::string part(is_named                      ? label.known->part
                     : label.resource == "tensor"  ? "tensors"
                     : label.resource == "segment" ? kSegments
                                                   : "cuda");
    if (key.resource != Resource::tensor) return part;
    if (label.known != &kGraphPool) in_segments_[part].push_back(id);
    return "";
  }

  void split_segments(Account& account, double segments, size_t slot) const {
    const auto take = [&](const std::string& part, double bytes) {
      add_part(account, part, std::min(bytes, segments));
      segments -= std::min(bytes, segments);
    };
    for (const auto& [part, group] : in_segments_) {
      const Series series = sites_.series(group, Quantity::bytes);
      take(part, series[slot].last);
      account.layers[part] = plot_of(series, sites_.timeline(), Quantity::bytes, series.size() - 1);
    }
    take("torch_stranded", reading(Meter::stranded, slot));
    take("torch_cache", segments);
    std::vector<uint64_t>& cache = account.layers[kSegments].values;
    for (const auto& [part, group] : in_segments_)
      for (size_t at = 0; at < cache.size(); ++at) cache[at] -= std::min(cache[at], account.layers[part].values[at]);
  }

  // The fullest moment near the end at which the last reading still matched the ledger.
  // A healthy program that gave memory back, but not all, is asked about what is left.
  size_t slot_before_teardown(bool is_healthy) const {
    Group all;
    for (const auto& [part, group] : parts_) all.insert(all.end(), group.begin(), group.end());
    const Series traced = sites_.series(all, Quantity::bytes);
    all.clear();
    for (const auto& [part, group] : in_segments_) all.insert(all.end(), group.begin(), group.end());
    const Series tensors = sites_.series(all, Quantity::bytes);
    const Timeline& active = evidence_.sites.timeline();
    const size_t near_end = sites_.timeline().slot_at_second(active[active.slot_at(0.97, kTickClock)].seconds);
    const auto is_matched = [&](size_t slot) {
      // Only settled readings set these two, so a later one that caught a call in flight disagrees with them.
      const double untraced = reading(is_wide_ ? Meter::device_untraced : Meter::untraced, slot);
      return meter_[slot].last > 0 && traced[slot].last == reading(Meter::traced, slot) &&
             std::max(0.0, meter_[slot].last - traced[slot].last) == untraced;
    };
    const auto fullness = [&](size_t slot) {
      return std::tuple(is_matched(slot), meter_[slot].last, tensors[slot].last);
    };
    size_t from = near_end;
    while (from > 0 && !is_matched(from)) --from;
    size_t best = meter_.size() - 1;
    for (size_t slot = meter_.size(); slot-- > from;)
      if (fullness(slot) > fullness(best)) best = slot;
    const size_t last = meter_.size() - 1;
    return is_healthy && !in_segments_.empty() && is_matched(last) && traced[last].last < traced[best].last ? last
                                                                                                            : best;
  }

  Evidence& evidence_;
  const Sites& sites_;
  const int8_t device_;
  const bool is_wide_, has_graphics_;
  const Series meter_;
  std::map<std::string, Group> parts_, in_segments_;
};

}  // namespace

void add_part(Account& account, const std::string& part, double bytes) {
  int64_t& left = account.parts.try_emplace("unexplained", account.meter_bytes).first->second;
  const auto taken = static_cast<int64_t>(std::clamp(bytes, 0.0, std::max(0.0, static_cast<double>(left))));
  account.parts[part] += taken;
  left -= taken;
}

std::vector<int8_t> metered_devices(const Evidence& evidence) {
  std::vector<int8_t> devices;
  const Sites& sites = evidence.wall;
  for (int number = 0; number <= INT8_MAX; ++number) {
    const auto device = static_cast<int8_t>(number);
    const SiteId total = sites.meter(Meter::device_total, device);
    const bool was_renumbered = total != 0 && sites[total].live.bytes == 0;
    if (!was_renumbered && (sites.meter(Meter::process, device) != 0 || sites.meter(Meter::device_used, device) != 0))
      devices.push_back(device);
  }
  return devices;
}

std::vector<Account> device_accounts(Evidence& evidence, const std::vector<Cause>& causes) {
  std::vector<Account> accounts;
  for (const int8_t device : metered_devices(evidence))
    accounts.push_back(Accountant(evidence, device).draw_up(causes));
  return accounts;
}

}  // namespace gpuleak
