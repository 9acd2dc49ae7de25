// A rank that touches another rank's device keeps a context there, and every rank's comes out of that one device.
#include "report/verdict/inquiry.h"

namespace gpuleak {
namespace {

struct Activity {
  double launches = 0;   // as sampled
  bool is_late = false;  // it was given work, or memory, in the later half of the run
};

std::map<int8_t, Activity> activity_by_device(const Profile& profile) {
  const size_t middle = profile.work.device_calls.slot_at_share(0.5);
  std::map<int8_t, Activity> devices;
  for (SiteId id = 1; id <= profile.sites.count(); ++id) {
    const SiteKey& key = profile.sites[id].key;
    const bool is_work = key.measure == Measure::meter && key.meter == Meter::pulses;
    if (!is_work && (key.measure != Measure::held || !has(key.resource, kSized) || has(key.resource, kInternal)))
      continue;
    Activity& activity = devices[key.device];
    activity.launches += is_work ? static_cast<double>(profile.sites.acquires(id)) : 0;
    activity.is_late = activity.is_late || profile.sites.acquires(id, middle) != 0;
  }
  devices.erase(kNoDevice);
  return devices;
}

}  // namespace

void find_stray_contexts(Inquiry& inquiry) {
  constexpr double kLaunchesOfSetUp = 0.1;
  const Profile& profile = inquiry.profile;
  if (profile.trace.process->rank < 0) return;
  std::map<int8_t, Activity> devices = activity_by_device(profile);
  double most = 0;
  for (const auto& [device, activity] : devices) most = std::max(most, activity.is_late ? activity.launches : 0);
  if (most == 0) return;
  const size_t late = profile.work.device_calls.slot_at_share(0.9);
  for (Cause& cause : inquiry.causes) {
    const SiteKey& key = profile.sites[cause.site()].key;
    const Activity activity = devices[key.device];
    if (key.resource != Resource::cuda_context || key.measure != Measure::held || key.device == kNoDevice ||
        severity_of(cause) != Severity::note || profile.sites.after(cause.site(), late).objects == 0 ||
        activity.is_late || activity.launches > 1 + kLaunchesOfSetUp * most)
      continue;
    cause.kind = Kind::stray_context;
    cause.reason = Reason::seen_directly;
    cause.live.objects = 1;
    if (const SiteId meter = profile.sites.meter(Meter::process, key.device))
      cause.live.bytes = profile.sites.after(meter, late).bytes;
    devices[key.device].is_late = true;  // once for each device
  }
}

}  // namespace gpuleak
