#include "runtime/meters/probe.h"

#include <algorithm>
#include <bit>

#include "runtime/meters/device_meter.h"
#include "runtime/record/recent_allocations.h"
#include "runtime/record/recorder.h"
#include "support/system.h"

namespace gpuleak {
namespace {

// Each kind of call gets this many probes, and as many again whenever the run has doubled in age.
constexpr uint32_t kProbesPerKind = 16;
constexpr uint64_t kFirstBudget = 100'000'000, kAgePerBudget = 200;

// One probe at a time. Its thread may never come back, so the turn also ends by itself.
constexpr uint64_t kLongestProbe = 10'000'000'000;
std::atomic<uint64_t> taken_until;
std::array<std::atomic<uint32_t>, 1024> probes_by_kind;
std::atomic<uint64_t> first_probe, spent;

// These belong to whoever has the turn.
std::array<Figure, 8> figures;
size_t figure_count;

bool may_probe(std::atomic<uint32_t>& probes) {
  const uint64_t now = clock_ns(CLOCK_MONOTONIC_COARSE);
  if (first_probe == 0) first_probe = now;
  const uint64_t age = now - std::min(now, first_probe.load());
  return probes < kProbesPerKind * (1 + std::bit_width(age / 1'000'000'000)) &&
         spent <= kFirstBudget + age / kAgePerBudget;
}

}  // namespace

void Probe::begin(const char* call, Novelty novelty) {
  const OwnWork own_work;
  auto& probes =
      probes_by_kind[mix(static_cast<uint64_t>(novelty), reinterpret_cast<uintptr_t>(call)) % probes_by_kind.size()];
  if (!may_probe(probes)) return;
  const uint64_t started = clock_ns(CLOCK_MONOTONIC);
  if (uint64_t until = taken_until;
      until > started || !taken_until.compare_exchange_strong(until, started + kLongestProbe))
    return;
  ++probes;
  keep_recent_allocations();
  figure_count = read_growing_figures(figures);
  active_ = figure_count != 0;
  // A device's figure that moves by itself is being moved by another job.
  if (std::ranges::any_of(std::span(figures).first(figure_count), &Figure::is_device_wide)) {
    decltype(figures) again;
    active_ = read_growing_figures(again) == figure_count &&
              std::ranges::equal(std::span(figures).first(figure_count), std::span(again).first(figure_count), {},
                                 &Figure::bytes, &Figure::bytes);
  }
  for (const Figure& figure : std::span(figures).first(active_ ? figure_count : 0))
    record({.bytes = figure.bytes, .op = Op::meter, .device = figure.device, .meter = Meter::before_probe});
  novelty_ = novelty;
  spent += clock_ns(CLOCK_MONOTONIC) - started;
  if (!active_) taken_until = 0;
}

void Probe::end(uint64_t stack, int8_t device) {
  const uint64_t started = clock_ns(CLOCK_MONOTONIC);
  keep_recent_allocations();
  decltype(figures) after;
  const auto before = std::span(figures).first(figure_count);
  for (const Figure& figure : std::span(after).first(read_growing_figures(after))) {
    if (device != kNoDevice && figure.device != device) continue;
    const auto pair = std::ranges::find(before, figure.device, &Figure::device);
    if (pair != before.end() && pair->is_device_wide == figure.is_device_wide && pair->bytes != 0 && figure.bytes != 0)
      record({.stack = stack, .bytes = figure.bytes, .op = Op::probe, .device = figure.device, .novelty = novelty_});
  }
  spent += clock_ns(CLOCK_MONOTONIC) - started;
  active_ = false;
  taken_until = 0;
}

}  // namespace gpuleak
