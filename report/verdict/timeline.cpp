#include "report/verdict/timeline.h"

#include <algorithm>
#include <functional>

namespace gpuleak {
namespace {

// What a pause counts for: as long as the slots around it, so that it leaves no dent in a steady pace.
double length_nearby(const std::vector<double>& lengths, size_t pause, double cap) {
  constexpr size_t kNear = 4;
  double longest = 0;
  for (size_t slot = pause - std::min(pause, kNear); slot <= pause + kNear && slot < lengths.size(); ++slot)
    if (lengths[slot] <= cap) longest = std::max(longest, lengths[slot]);
  return longest;
}

}  // namespace

Timeline::Timeline(std::vector<Moment> moments, double idle_after, bool cuts_pauses)
    : moments_(std::move(moments)), idle_after_(idle_after) {
  // More pauses than this are the program's rhythm.
  constexpr size_t kPauses = 4;
  constexpr double kNeverAPause = 0.002;

  std::vector<double> lengths;
  for (size_t slot = 0; slot < slots(); ++slot) lengths.push_back(moments_[slot + 1].seconds - moments_[slot].seconds);
  std::vector<double> longest = lengths;
  std::ranges::sort(longest, std::greater());
  const double cap = std::max(kNeverAPause, cuts_pauses && longest.size() > 2 * kPauses ? 2 * longest[kPauses] : 1e300);
  for (size_t slot = 0; slot < slots(); ++slot)
    moments_[slot + 1].time_share =
        moments_[slot].time_share + (lengths[slot] > cap ? length_nearby(lengths, slot, cap) : lengths[slot]);
  const Moment last = end();
  for (Moment& moment : moments_) {
    moment.time_share /= last.time_share > 0 ? last.time_share : 1;
    moment.tick_share = last.ticks > 0 ? moment.ticks / last.ticks : moment.time_share;
  }
}

size_t Timeline::slot_at(double position, Clock clock) const {
  const auto after = std::ranges::upper_bound(moments_.begin() + 1, moments_.end() - 1, position, {}, clock);
  return after - moments_.begin() - 1;
}

size_t Timeline::slot_at_second(double seconds) const {
  return slot_at(seconds, [](const Moment& moment) { return moment.seconds; });
}

}  // namespace gpuleak
