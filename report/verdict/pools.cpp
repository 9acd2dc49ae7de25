#include "report/verdict/pools.h"

#include <algorithm>

#include "report/model/words.h"
#include "report/verdict/blind_spots.h"

namespace gpuleak {
namespace {

double peak_of(const Series& series) { return std::ranges::max(series, {}, &Sample::high).high; }

double peak_of_tensors(const Evidence& evidence, std::optional<int> device) {
  Group tensors;
  for (SiteId id = 1; id <= evidence.sites.count(); ++id)
    if (evidence.sites[id].key.resource == Resource::tensor && device_of(evidence.sites[id].key) == device)
      tensors.push_back(id);
  return peak_of(evidence.sites.series(tensors, Quantity::bytes));
}

}  // namespace

void weigh_torch_segments(std::vector<Cause>& causes, Evidence& evidence) {
  constexpr int kSteadyWindows = 20;
  std::vector<std::optional<int>> leaking_devices;
  for (const Cause& cause : causes) {
    if (cause.resource != "tensor" || severity_of(cause) != Severity::error) continue;
    leaking_devices.push_back(cause.device);
    for (const Cause& part : cause.included) leaking_devices.push_back(part.device);
  }
  std::erase_if(causes, [&](const Cause& cause) {
    return cause.resource == "segment" && std::ranges::count(leaking_devices, cause.device) != 0;
  });
  for (Cause& cause : causes) {
    if (cause.resource != "segment") continue;
    cause.tensor_peak = peak_of_tensors(evidence, cause.device);
    if (severity_of(cause) != Severity::error) continue;
    const bool is_wasted =
        cause.growth.windows_risen >= kSteadyWindows && static_cast<double>(*cause.live.bytes) >= 2 * cause.tensor_peak;
    cause.kind = is_wasted ? Kind::fragmentation : Kind::high_water;
  }
}

void add_pool_coverage(Report& report, Evidence& evidence, const std::vector<Account>& accounts) {
  constexpr double kMostOfADevice = 0.5, kHugeWithoutAMeter = 4.0 * (1 << 30);
  for (const Group& group : evidence.groups) {
    const SiteKey& key = evidence.sites[group[0]].key;
    const Label label = evidence.label(group[0]);
    if (key.measure != Measure::held) continue;
    if (label.domain == "torch") report.coverage["torch"].seen = true;
    if (!has(key.resource, kOnDevice) || label.domain == "torch") continue;

    const Series bytes = evidence.sites.series(group, Quantity::bytes);
    const auto account = std::ranges::find(accounts, device_of(key), &Account::device);
    const double total = account != accounts.end() ? static_cast<double>(account->total_bytes.value_or(0)) : 0;
    const auto largest = static_cast<double>(std::ranges::max(bytes, {}, &Sample::request).request);
    const bool takes_most = largest >= (total > 0 ? kMostOfADevice * total : kHugeWithoutAMeter);
    if (label.known != nullptr && label.known->role == Role::torch_pool) {
      add_coverage_note(
          report, "torch",
          "This PyTorch does not report its tensors, so these are the driver's allocations. Unless its caching is off, "
          "a line is whichever needed more room; PYTORCH_NO_CUDA_MEMORY_CACHING=1 shows each tensor.");
    } else if (label.known != nullptr && label.known->role == Role::opaque_pool) {
      const std::string remedy = fmt::format("To see through it, use {}.", label.known->advice);
      add_coverage_note(report, "cuda",
                        fmt::format("{}'s pool is seen, but not its contents. {}", label.known->name, remedy));
      if (takes_most)
        report.gaps.push_back(
            {fmt::format("{} took {} at once, most of the device, and a leak inside that pool cannot be seen.",
                         label.known->name, size_text(largest)),
             remedy});
    } else if (takes_most && total > 0) {
      add_coverage_note(
          report, "cuda",
          fmt::format("One allocation of {} takes most of the device. If it is a pool, its contents are not seen.",
                      size_text(largest)));
    }
  }
}

}  // namespace gpuleak
