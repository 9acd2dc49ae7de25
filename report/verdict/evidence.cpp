#include "report/verdict/evidence.h"

#include <algorithm>
#include <map>

namespace gpuleak {
namespace {

std::vector<HostReading> from_launcher(const Trace& trace, const WatchedProcess& watched) {
  std::vector<HostReading> readings;
  const auto started = static_cast<double>(trace.process->started_unix_ns);
  for (const auto& [time, resident, reserved, inherited] : watched.readings) {
    // A forked child's trace begins with its first event, which can come after its first reading.
    const double since = static_cast<double>(time) - started;
    if ((trace.from == 0 || since >= static_cast<double>(trace.from)) && since <= static_cast<double>(trace.to))
      readings.push_back({since / 1e9, {resident, reserved, inherited}});
  }
  return readings;
}

std::vector<HostReading> from_trace(const Sites& wall) {
  std::vector<HostReading> readings;
  const auto reading = [&wall](Meter meter, size_t slot) {
    return wall.level_after(wall.meter(meter, kNoDevice), slot).bytes;
  };
  for (size_t slot = 0; wall.meter(Meter::resident, kNoDevice) != 0 && slot < wall.timeline().slots(); ++slot)
    if (const uint64_t resident = reading(Meter::resident, slot))
      readings.push_back(
          {wall.timeline()[slot].seconds, {resident, reading(Meter::reserved, slot), reading(Meter::inherited, slot)}});
  return readings;
}

// Most of a heap's stacks are small and short-lived, and not worth resolving.
bool is_negligible(const Sites& wall, SiteId id) {
  constexpr uint64_t kLargeTemporary = 1 << 20;
  if (traits(wall[id].key.resource).domain != Domain::host || wall[id].last_request >= kLargeTemporary) return false;
  for (const double share : {0.5, 0.7, 0.85, 1.0})
    if (wall.level_in(id, wall.timeline().slot_at(share)).objects != 0) return false;
  return true;
}

// CPython takes arenas of one size, for whichever line happens to need room, even from inside an extension.
bool is_python_arena(const Site& site, Stacks& stacks) {
  if (site.key.resource != Resource::mmap || (site.last_request != 1 << 20 && site.last_request != 256 << 10))
    return false;
  const Stack& frames = stacks.frames(site.key.stack);
  const auto python = std::ranges::find(frames, Language::python, &Frame::language);
  return python != frames.end() && std::none_of(frames.begin(), python, [](const Frame& frame) { return frame.user; });
}

}  // namespace

Evidence::Evidence(const Trace& trace, Symbols& symbols, const LaunchRecord* launch, const WatchedProcess* watched)
    : trace(trace),
      launch(launch),
      stacks(trace, symbols),
      sites(trace, Pace::gpu),
      host_paced(trace, Pace::host),
      wall(trace, Pace::wall),
      host_readings(watched != nullptr ? from_launcher(trace, *watched) : from_trace(wall)) {
  std::map<std::tuple<std::string, const Known*, Measure, Resource, int8_t, uint8_t>, size_t> numbers;
  for (SiteId id = 1; id <= sites.count(); ++id) {
    const SiteKey& key = sites[id].key;
    if (is_negligible(wall, id)) continue;
    const Label named = label(id);
    if (named.resource.empty()) continue;
    // The line that makes a pool grow is rarely the one that fills it.
    const bool is_pooled =
        named.resource == "segment" || (is_python_arena(sites[id], stacks) && !origin(id).provenance.at_import);
    const std::string line =
        is_pooled
            ? "pool"
            : origin(id).key + (key.resource == Resource::heap && origin(id).provenance.in_driver ? " driver" : "");
    const auto [entry, is_new] =
        numbers.try_emplace({line, named.known, key.measure, key.resource, key.device, key.detail}, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(id);
  }
}

Label Evidence::label(SiteId id) {
  const SiteKey& key = sites[id].key;
  const ResourceTraits& resource = traits(key.resource);
  Label label{name_of(resource.domain), resource.name};
  if (key.measure != Measure::held || (resource.domain != Domain::cuda && resource.domain != Domain::torch))
    return label;
  const Provenance& provenance = origin(id).provenance;
  const bool from_torch_pool = provenance.known != nullptr && provenance.through_torch_pool;
  const bool sees_tensors = trace.ledger->totals().tensor_events != 0;
  if (has(key.resource, kSized)) label.known = key.detail != 0 && from_torch_pool ? &kGraphPool : provenance.known;

  if (from_torch_pool && key.resource == Resource::address_range) return {};
  if (from_torch_pool && has(key.resource, kOnDevice) && sees_tensors)
    return {"torch", "segment", key.detail != 0 ? &kGraphPool : nullptr};
  // The cudaMallocAsync backend asks the driver for each tensor.
  if (key.resource == Resource::tensor || (from_torch_pool && key.resource == Resource::pooled_memory))
    return {"torch", "tensor", label.known != nullptr && label.known->role == Role::resident ? label.known : nullptr};
  if (provenance.in_torch && provenance.known == nullptr && resource.name == "pinned_memory") label.domain = "torch";
  return label;
}

double Evidence::end_seconds() const {
  return std::max(wall.timeline().end().seconds, host_readings.empty() ? 0 : host_readings.back().seconds);
}

}  // namespace gpuleak
