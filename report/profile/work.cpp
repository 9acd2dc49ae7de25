#include "report/profile/work.h"

#include <cmath>

namespace gpuleak {
namespace {

// The teardown is the last stretch in which releases outweigh all else, although it may wait or acquire a little.
size_t teardown_slot(std::span<const Epoch> slots, const Series& objects) {
  constexpr double kReleasesPerAcquire = 3, kLaunchesPerRelease = 16;
  size_t start = slots.size();
  double balance = 0, best = 0;
  for (size_t slot = slots.size(); slot-- > 1;) {
    const auto of = [&](Count count) { return static_cast<double>(slots[slot].counts.of(count)); };
    balance += objects[slot - 1].last - objects[slot].last - of(Count::steps) - of(Count::loop_events) -
               kReleasesPerAcquire * static_cast<double>(objects[slot].acquires) -
               of(Count::work) / kLaunchesPerRelease;
    if (balance > best) std::tie(start, best) = std::pair(slot, balance);
  }
  return start;
}

// For a checkpoint of an older format, which did not count them.
std::vector<double> bytes_by_requests(const Sites& sites, const Group& held) {
  std::vector<double> bytes(sites.slots().size());
  for (const SiteId id : held)
    for (const Point& point : sites.points(id))
      bytes[point.epoch] +=
          point.acquires * std::max(static_cast<double>(point.largest_request),
                                    static_cast<double>(point.high_bytes) / std::max(1U, point.high_objects));
  return bytes;
}

// A loop that is seldom looked at has its iterations in a few slots, and those must not bend the axis.
std::vector<double> users_iterations(const SourceLoops& loops, size_t slots) {
  constexpr double kParts = 64;
  std::vector<double> most(slots);
  for (const SourceLoop& loop : loops.all())
    for (size_t slot = loop.first; loop.is_users && loop.is_exact && slot <= loop.last; ++slot)
      most[slot] =
          std::max(most[slot], std::min(loop.rounds.over(slot, slot), std::ceil(loop.rounds.total() / kParts)));
  return most;
}

}  // namespace

Work::Work(const Sites& sites, const SourceLoops& loops, const Group& held, const Group& imports, size_t shutdown) {
  const std::span<const Epoch> slots = sites.slots();
  const Series objects = sites.series(held, Quantity::objects), imported = sites.series(imports, Quantity::objects);
  const std::vector<double> requested = bytes_by_requests(sites, held);
  const size_t end = std::min(shutdown, teardown_slot(slots, objects));
  const std::vector<double> rounds = users_iterations(loops, slots.size());
  calls.is_of_calls = device_calls.is_of_calls = true;
  bool is_importing = false;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    const Counts& counts = slots[slot].counts;
    if (imported[slot].acquires + objects[slot].acquires != 0)
      is_importing = imported[slot].acquires > objects[slot].acquires;
    is_importing = is_importing && (imported[slot].acquires != 0 || counts.of(Count::loop_events) == 0);
    is_import.push_back(is_importing);
    const auto of = [&](Count count) {
      return slot >= end || is_importing ? 0 : static_cast<double>(counts.of(count));
    };
    const double iterations = slot < end ? rounds[slot] : 0;
    device_calls.add_slot(iterations + of(Count::ticks));
    calls.add_slot(iterations + of(Count::ticks) + std::max(of(Count::host_ticks), of(Count::host_calls)));
    bytes.add_slot(counts.of(Count::bytes) != 0 || slot >= end || is_importing ? of(Count::bytes) : requested[slot]);
    marks.add_slot(static_cast<double>(counts.of(Count::steps)));
    backward_passes.add_slot(of(Count::backward_passes));
    graph_replays.add_slot(of(Count::graph_replays));
    frames.add_slot(of(Count::frames_presented));
    launches.add_slot(of(Count::launches));
  }
}

}  // namespace gpuleak
