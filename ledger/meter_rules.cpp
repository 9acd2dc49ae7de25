// Sets each reading against what was traced at that instant. Later, only merged epochs are left to compare.
#include "ledger/ledger.h"

namespace gpuleak {

SiteId Ledger::meter_site(Meter meter, int8_t device) {
  return history_.site_for({.measure = Measure::meter, .device = device, .detail = static_cast<uint8_t>(meter)});
}

void Ledger::set_meter(Meter meter, int8_t device, uint64_t bytes) {
  const SiteId id = meter_site(meter, device);
  const Level before = history_.site(id).live;
  if (before != Level{1, bytes})
    history_.change(id, static_cast<int64_t>(1 - before.objects), static_cast<int64_t>(bytes - before.bytes));
}

uint64_t Ledger::traced_on(int8_t device) {
  const bool has_graphics = history_.site(meter_site(Meter::graphics, device)).live.bytes != 0;
  return history_.device_bytes(device) + (has_graphics ? history_.gl_bytes() : 0);
}

void Ledger::read_meter(const Event& event) {
  const auto meter = static_cast<Meter>(event.detail);
  const uint64_t traced = traced_on(event.device);
  if (meter == Meter::before_probe) {
    history_.site(meter_site(meter, event.device)).kept = static_cast<int64_t>(event.bytes - traced);
    return;
  }
  history_.pass_time(totals_.last_time);
  set_meter(meter, event.device, event.bytes);
  if (meter != Meter::process && meter != Meter::device_used) return;
  if (meter == Meter::process) totals_.domains_seen |= 1U << static_cast<unsigned>(Domain::driver);
  if ((event.other & kSettled) == 0) return;

  const uint64_t untraced = event.bytes - std::min(event.bytes, traced);
  const Meter first = meter == Meter::process ? Meter::first_untraced : Meter::first_device_untraced;
  if (history_.site(meter_site(first, event.device)).live.objects == 0) set_meter(first, event.device, untraced);
  set_meter(meter == Meter::process ? Meter::untraced : Meter::device_untraced, event.device, untraced);
  set_meter(Meter::traced, event.device, traced);
  if (totals_.tensor_events != 0) survey_pool(event.device);
}

void Ledger::read_probe(const Event& event) {
  const auto before = static_cast<uint64_t>(history_.site(meter_site(Meter::before_probe, event.device)).kept);
  const uint64_t kept = event.bytes - traced_on(event.device) - before;
  const SiteId id = visit_site(event, {.measure = Measure::probes, .detail = static_cast<uint8_t>(event.detail)}, 0);
  history_.change(id, 1, 0);
  history_.site(id).kept = static_cast<int64_t>(static_cast<uint64_t>(history_.site(id).kept) + kept);
}

}  // namespace gpuleak
