// Sets each reading against what was traced while it was taken. Later, only merged epochs are left to compare.
#include "ledger/ledger.h"

namespace gpuleak {

SiteId Ledger::meter_site(Meter meter, int8_t device, PoolId pool) {
  return history_.site_for({.measure = Measure::meter, .device = device, .meter = meter, .pool = pool});
}

void Ledger::set_meter(Meter meter, int8_t device, uint64_t bytes, PoolId pool) {
  const SiteId id = meter_site(meter, device, pool);
  const Level before = history_.site(id).live;
  // The driver's own memory gets a point at each reading, to tell a level that stood still from one that was not read.
  if (before != Level{1, bytes} || meter == Meter::untraced || meter == Meter::device_untraced)
    history_.change(id, static_cast<int64_t>(1 - before.objects), static_cast<int64_t>(bytes - before.bytes));
}

uint64_t Ledger::traced_on(int8_t device) {
  const bool has_graphics = history_.site(meter_site(Meter::graphics, device)).live.bytes != 0;
  return history_.device_bytes(device) + (has_graphics ? history_.gl_bytes() : 0);
}

void Ledger::begin_reading(const Event& event) {
  totals_.device_being_read = event.device;
  totals_.least_traced = totals_.most_traced = traced_on(event.device);
}

void Ledger::follow_reading() {
  const uint64_t traced = traced_on(static_cast<int8_t>(totals_.device_being_read));
  totals_.least_traced = std::min(totals_.least_traced, traced);
  totals_.most_traced = std::max(totals_.most_traced, traced);
}

void Ledger::read_meter(const Event& event) {
  if (event.meter == Meter::before_probe) {
    history_.site(meter_site(event.meter, event.device)).untraced_before_probe = event.bytes - traced_on(event.device);
    return;
  }
  history_.move_on();
  if ((event.meter == Meter::process || event.meter == Meter::device_used) &&
      std::exchange(totals_.has_called_since_reading, false) == 0)
    history_.count(Count::quiet_readings, 1);
  set_meter(event.meter, event.device, event.bytes);
  if (event.meter == Meter::process) totals_.domains_seen |= 1U << static_cast<unsigned>(Domain::driver);
  if (event.meter != Meter::process && event.meter != Meter::device_used) return;
  if (event.is_overlapped == 0) set_untraced(event);
  totals_.device_being_read = kNoDevice;
}

// A reading takes milliseconds, and is exact only if what was traced stood still meanwhile. In a program that never
// stands still for so long, the most that was traced gives a figure that is never too high.
void Ledger::set_untraced(const Event& event) {
  constexpr uint64_t kReadingsBeforeBound = 3;
  const bool is_own = event.meter == Meter::process, was_followed = totals_.device_being_read == event.device;
  const bool is_exact = !was_followed || totals_.least_traced == totals_.most_traced;
  uint64_t& inexact = history_.site(meter_site(event.meter, event.device)).inexact_readings;
  inexact = is_exact ? 0 : inexact + 1;
  if (!is_exact && inexact < kReadingsBeforeBound) return;

  const uint64_t traced = was_followed ? totals_.most_traced : traced_on(event.device);
  const uint64_t neighbours = is_own ? 0 : history_.site(meter_site(Meter::neighbours, event.device)).live.bytes;
  uint64_t untraced = event.bytes - std::min(event.bytes, traced + neighbours);
  const Meter first = is_own ? Meter::first_untraced : Meter::first_device_untraced;
  const Meter level = is_own ? Meter::untraced : Meter::device_untraced;
  const uint64_t before = history_.site(meter_site(level, event.device)).live.bytes;
  Site& start = history_.site(meter_site(first, event.device));
  if (start.live.objects == 0) {
    start.upper_bound = is_exact ? 0 : untraced + (totals_.most_traced - totals_.least_traced);
    set_meter(first, event.device, untraced);
  } else if (is_exact && start.upper_bound != 0) {
    set_meter(first, event.device, std::max(start.live.bytes, std::min(untraced, std::exchange(start.upper_bound, 0))));
  } else if (!is_exact && start.upper_bound == 0) {
    // A dip would hide all the growth before it, so what was once known exactly stands while this reading allows it.
    const uint64_t at_most = event.bytes - std::min(event.bytes, totals_.least_traced + neighbours);
    untraced = std::max(untraced, std::min(before, at_most));
  }
  set_meter(level, event.device, untraced);
  set_meter(Meter::traced, event.device, traced);
  if (totals_.tensor_events + totals_.block_events != 0) survey_pools(event.device);
}

void Ledger::read_probe(const Event& event) {
  const uint64_t before = history_.site(meter_site(Meter::before_probe, event.device)).untraced_before_probe;
  const uint64_t kept = event.bytes - traced_on(event.device) - before;
  const SiteId id = visit_site(event, {.measure = Measure::probes, .novelty = event.novelty}, 0);
  history_.change(id, 1, 0);
  history_.site(id).kept = static_cast<int64_t>(static_cast<uint64_t>(history_.site(id).kept) + kept);
}

}  // namespace gpuleak
