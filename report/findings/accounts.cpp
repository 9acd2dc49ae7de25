#include "report/findings/accounts.h"

#include <algorithm>

#include "report/findings/gpu_names.h"
#include "report/profile/resident.h"

namespace gpuleak {
namespace {

// A pool's parts of an account. A name of the user's becomes a key, so it is kept to plain letters.
std::string part_for(const Label& label, std::string_view what) {
  std::string name(label.pool);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
  return fmt::format("{}_{}", name, what);
}

// Gives `part` as much of `bytes` as the meter has left, and the rest of the meter to "unexplained".
void add_part(Account& account, const std::string& part, double bytes) {
  int64_t& left = account.parts.try_emplace("unexplained", account.meter_bytes).first->second;
  const auto taken = static_cast<int64_t>(std::clamp(bytes, 0.0, std::max(0.0, static_cast<double>(left))));
  account.parts[part] += taken;
  left -= taken;
}

bool is_on(const Cause& cause, std::optional<int> device, bool has_graphics) {
  const bool is_gl = cause.label.domain == "gl" || cause.label.domain == "egl";
  const bool is_host = cause.is_host() || cause.label.resource == "pinned_memory" ||
                       cause.label.resource == "registered_memory" || cause.label.resource == "ipc_memory" ||
                       cause.label.resource == "external_memory";
  return !is_host && (is_gl ? has_graphics : cause.device == device);
}

class Accountant {
 public:
  Accountant(Profile& profile, int8_t device)
      : profile_(profile),
        sites_(profile.sites),
        device_(device),
        is_wide_(sites_.meter(Meter::process, device) == 0),
        has_graphics_(sites_.meter(Meter::graphics, device) != 0),
        meter_(sites_.series(sites_.meter(is_wide_ ? Meter::device_used : Meter::process, device), Quantity::bytes)) {
    for (SiteId id = 1; id <= sites_.count(); ++id)
      if (std::string part = part_of(id); !part.empty()) parts_[part].push_back(id);
  }

  Account draw_up(const std::vector<Cause>& causes, Outlook& outlook) {
    const size_t slot = slot_before_teardown(std::ranges::none_of(causes, is_error));
    Account account{.device = device_of({.device = device_}),
                    .meter_bytes = static_cast<uint64_t>(meter_[slot].last),
                    .meter = is_wide_ ? "device" : "process",
                    .plot = plot_of(meter_, profile_.timeline, Quantity::bytes, meter_.size() - 1),
                    .gpu = gpu_of(profile_.trace, device_)};
    for (const auto& [part, group] : parts_) {
      const Series series = sites_.series(group, Quantity::bytes);
      account.layers[part] = plot_of(series, profile_.timeline, Quantity::bytes, series.size() - 1);
      if (in_segments_.contains(part)) {
        split_segments(account, part, series[slot].last, slot);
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
    outlook = outlook_of(
        profile_, causes, [&](const Cause& part) { return is_on(part, account.device, has_graphics_); }, traced(),
        profile_.timeline);
    return account;
  }

 private:
  double reading(Meter meter, size_t slot) const {
    return static_cast<double>(sites_.after(sites_.meter(meter, device_), slot).bytes);
  }

  Series traced() const {
    Group all;
    for (const auto& [part, group] : parts_) all.insert(all.end(), group.begin(), group.end());
    return sites_.series(all, Quantity::bytes);
  }

  // Blocks lie inside segments, so they are kept apart until split_segments().
  std::string part_of(SiteId id) {
    const SiteKey& key = sites_[id].key;
    const Domain domain = traits(key.resource).domain;
    if (key.measure != Measure::held || !has(key.resource, kSized)) return "";
    if (domain == Domain::gl || domain == Domain::egl) return has_graphics_ ? "gl" : "";
    if (key.device != device_ || (!has(key.resource, kOnDevice) && !is_block(key.resource))) return "";
    if (key.resource == Resource::pool_cache) return "pool_cache";
    const Label label = profile_.label(id);
    const bool is_named = label.known != nullptr && !label.known->part.empty();
    std::string part = is_named                     ? std::string(label.known->part)
                       : label.resource == "tensor" ? "tensors"
                       : label.is_block()           ? part_for(label, "blocks")
                       : label.is_segment()         ? free_part_for(label)
                                                    : "cuda";
    if (!is_block(key.resource)) return part;
    if (label.known != &kGraphPool) in_segments_[free_part_for(label)][part].push_back(id);
    return "";
  }

  void split_segments(Account& account, const std::string& free_part, double segments, size_t slot) const {
    const auto take = [&](const std::string& part, double bytes) {
      add_part(account, part, std::min(bytes, segments));
      segments -= std::min(bytes, segments);
    };
    for (const auto& [part, group] : in_segments_.at(free_part)) {
      const Series series = sites_.series(group, Quantity::bytes);
      take(part, series[slot].last);
      const Plot& used = account.layers[part] = plot_of(series, profile_.timeline, Quantity::bytes, series.size() - 1);
      std::vector<uint64_t>& free = account.layers[free_part].values;
      for (size_t at = 0; at < free.size(); ++at) free[at] -= std::min(free[at], used.values[at]);
    }
    if (free_part == "torch_cache") take("torch_stranded", reading(Meter::stranded, slot));
    take(free_part, segments);
  }

  // The fullest moment near the end at which the last reading still matched the ledger.
  // A healthy program that gave memory back, but not all, is asked about what is left.
  size_t slot_before_teardown(bool is_healthy) const {
    const Series traced = this->traced();
    Group all;
    for (const auto& [pool, parts] : in_segments_)
      for (const auto& [part, group] : parts) all.insert(all.end(), group.begin(), group.end());
    const Series blocks = sites_.series(all, Quantity::bytes);
    const size_t near_end = profile_.work.device_calls.slot_at_share(0.97);
    const auto is_matched = [&](size_t slot) {
      // Only settled readings set these two, so a later one that caught a call in flight disagrees with them.
      const double untraced = reading(is_wide_ ? Meter::device_untraced : Meter::untraced, slot);
      return meter_[slot].last > 0 && traced[slot].last == reading(Meter::traced, slot) &&
             std::max(0.0, meter_[slot].last - traced[slot].last) == untraced;
    };
    const auto fullness = [&](size_t slot) {
      return std::tuple(is_matched(slot), meter_[slot].last + blocks[slot].last);
    };
    size_t from = near_end;
    while (from > 0 && !is_matched(from)) --from;
    size_t best = meter_.size() - 1;
    for (size_t slot = meter_.size(); slot-- > from;)
      if (fullness(slot) > fullness(best)) best = slot;
    const size_t last = meter_.size() - 1;
    const bool kept_a_part = traced[last].last > 0 && traced[last].last < traced[best].last;
    return is_healthy && !in_segments_.empty() && is_matched(last) && kept_a_part ? last : best;
  }

  Profile& profile_;
  const Sites& sites_;
  const int8_t device_;
  const bool is_wide_, has_graphics_;
  const Series meter_;
  std::map<std::string, Group> parts_;
  std::map<std::string, std::map<std::string, Group>> in_segments_;  // by their pool's free part
};

Account host_account(Profile& profile, const std::vector<Cause>& causes, Outlook& outlook) {
  const Resident resident(profile);
  const Resident::Levels& total = resident.total;
  const ptrdiff_t near_end = std::min(
      std::ranges::lower_bound(resident.slots, profile.work.calls.slot_at_share(0.95)) - resident.slots.begin(),
      std::ssize(total) * 85 / 100);
  // A heap or a pool keeps its pages through a teardown, so its blocks have a say in which moment was the fullest.
  Resident::Levels fullness = resident.held([&](SiteId id) {
    const Resource resource = profile.sites[id].key.resource;
    return resource == Resource::host_block || resource == Resource::heap;
  });
  std::ranges::transform(fullness, total, fullness.begin(), std::plus());
  const size_t at = std::max_element(fullness.begin() + near_end, fullness.end()) - fullness.begin();
  const auto plot = [&](const Resident::Levels& levels) {
    return plot_of(series_of(levels), resident.timeline, Quantity::bytes, levels.size() - 1);
  };
  Account account{.meter_bytes = static_cast<uint64_t>(total[at]), .meter = "resident", .plot = plot(total)};
  if (profile.trace.process->forked != 0) {
    add_part(account, "shared_with_parent", static_cast<double>(profile.host_readings[at].memory.inherited));
    add_part(account, "copied_after_fork", resident.copied[at]);
    account.layers["copied_after_fork"] = plot(resident.copied);
  }
  const auto held = [&](std::string_view resource) {
    return resident.held([&](SiteId id) { return profile.label(id).resource == resource; });
  };
  std::vector<std::pair<std::string, Resident::Levels>> parts, free_parts;
  for (const Layer& layer : profile.layers) {
    const Label& label = layer.label;
    if (layer.key.measure != Measure::held || !label.is_host_pool || !label.is_block()) continue;
    const auto in_pool = [&](bool blocks) {
      return resident.held(
          [&](SiteId id) { return profile.label(id).has_pool_of(label) && profile.label(id).is_block() == blocks; });
    };
    const Resident::Levels& blocks = parts.emplace_back(part_for(label, "blocks"), in_pool(true)).second;
    Resident::Levels& free = free_parts.emplace_back(free_part_for(label), in_pool(false)).second;
    for (size_t slot = 0; slot < free.size(); ++slot)
      free[slot] = std::clamp(free[slot] - blocks[slot], 0.0, total[slot]);
  }
  parts.insert(parts.end(), {{"heap", held("heap")},
                             {"pinned", held("pinned_memory")},
                             {"mappings", held("mmap")},
                             {"heap_free", resident.heap_free()}});
  // Last, since a pool's free room may never have been touched.
  parts.insert(parts.end(), free_parts.begin(), free_parts.end());
  for (const auto& [name, levels] : parts) {
    add_part(account, name, levels[at]);
    if (std::ranges::max(levels) > 0) account.layers[name] = plot(levels);
  }

  const LaunchRecord* launch = profile.launch;
  if (launch == nullptr || !launch->memory_free) return account;
  account.total_bytes = launch->memory_limit;
  account.free_bytes = launch->memory_free;
  outlook = outlook_of(
      profile, causes, [](const Cause& part) { return part.is_host() || part.label.resource == "pinned_memory"; },
      series_of(total), resident.timeline);
  return account;
}

}  // namespace

std::string free_part_for(const Label& label) {
  return label.domain == "torch" ? "torch_cache" : part_for(label, "pool");
}

std::vector<Account> accounts_of(Profile& profile, const std::vector<Cause>& causes, std::vector<Outlook>& outlooks) {
  std::vector<Account> accounts;
  for (const int8_t device : metered_devices(profile.sites))
    accounts.push_back(Accountant(profile, device).draw_up(causes, outlooks.emplace_back()));
  if (!profile.host_readings.empty()) accounts.push_back(host_account(profile, causes, outlooks.emplace_back()));
  return accounts;
}

}  // namespace gpuleak
