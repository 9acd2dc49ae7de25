#include "report/profile/clock.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace gpuleak {
namespace {

// A pause counts for as long as the stretches around it, so that it leaves no dent in a steady pace.
// In a loop that is marked, even the briefest is one: its steps may take only microseconds.
std::vector<double> with_pauses_cut(const std::vector<double>& lengths, bool is_marked) {
  constexpr size_t kPauses = 4;  // more than this are the program's rhythm
  constexpr double kNeverAPause = 0.002;
  if (lengths.size() <= 2 * kPauses) return lengths;
  std::vector<double> cut = lengths;
  std::ranges::nth_element(cut, cut.begin() + kPauses, std::greater());
  const double longest = std::max(is_marked ? 0 : kNeverAPause, 2 * cut[kPauses]);
  cut = lengths;
  for (size_t at = 0; at < lengths.size(); ++at) {
    if (lengths[at] <= longest) continue;
    cut[at] = 0;
    for (size_t near = at - std::min(at, kPauses); near <= at + kPauses && near < lengths.size(); ++near)
      if (lengths[near] <= longest) cut[at] = std::max(cut[at], lengths[near]);
  }
  return cut;
}

}  // namespace

Clock::Clock(const std::vector<Moment>& slots, double stopped, double ended) : moments_(slots.size() + 1) {
  const bool has_calls = std::ranges::any_of(slots, [](const Moment& slot) { return slot.calls > 0; });
  std::vector<size_t> busy;
  std::vector<double> lengths;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (has_calls && slots[slot].calls == 0) continue;
    if (!busy.empty()) lengths.push_back(slots[slot].seconds - slots[busy.back()].seconds);
    busy.push_back(last_busy_ = slot);
  }
  const double next = last_busy_ + 1 < slots.size() ? slots[last_busy_ + 1].seconds : ended;
  stopped = std::max(slots[last_busy_].seconds, has_calls ? std::min(stopped, next) : ended);
  lengths.push_back(stopped - slots[last_busy_].seconds);
  const bool is_marked = std::ranges::any_of(slots, [](const Moment& slot) { return slot.steps > 0; });
  if (has_calls) lengths = with_pauses_cut(lengths, is_marked);
  idle_at_end_ = std::max(0.0, ended - stopped);

  for (size_t slot = 0, at = 0; slot < slots.size(); ++slot) {
    Moment& start = moments_[slot];
    start.seconds = slots[slot].seconds;
    moments_[slot + 1] = {.seconds = std::max(stopped, start.seconds),
                          .calls = start.calls + slots[slot].calls,
                          .launches = start.launches + slots[slot].launches,
                          .steps = start.steps + slots[slot].steps,
                          .active = start.active + (at < busy.size() && busy[at] == slot ? lengths[at++] : 0)};
  }
  const Moment whole = end();
  active_seconds_ = whole.active;
  for (Moment& moment : moments_) {
    moment.active /= whole.active > 0 ? whole.active : 1;
    moment.work = has_calls ? moment.calls / whole.calls : moment.active;
    moment.position = (moment.active + moment.work) / 2;
  }
}

size_t Clock::slot_at(double reading, Hand hand) const {
  // With no branch on the readings, which would be mispredicted half the time: this is the verdict's innermost loop.
  size_t slot = 0;
  for (size_t left = slots(); left > 1; left -= left / 2)
    slot += static_cast<size_t>(!(reading < moments_[slot + left / 2].*hand)) * (left / 2);
  return slot;
}

Clock Clock::at_seconds(const std::vector<double>& seconds) const {
  const auto by = [this](double second, Hand hand) {
    const size_t slot = slot_at(second, &Moment::seconds);
    const double length =
        std::min(between(slot, slot + 1, &Moment::seconds), active_seconds_ * between(slot, slot + 1, &Moment::active));
    const double done = length > 0 ? std::clamp((second - moments_[slot].seconds) / length, 0.0, 1.0) : 1;
    return std::lerp(moments_[slot].*hand, moments_[slot + 1].*hand, done);
  };
  std::vector<Moment> slots;
  for (size_t at = 0; at < seconds.size(); ++at) {
    const auto done = [&](Hand hand) {
      return by(seconds[std::min(at + 1, seconds.size() - 1)], hand) - by(seconds[at], hand);
    };
    slots.push_back({seconds[at], done(&Moment::calls), done(&Moment::launches), done(&Moment::steps)});
  }
  return {slots, seconds.back(), seconds.back()};
}

Clock Clock::of_wall_time() const {
  std::vector<Moment> slots;
  slots.reserve(this->slots());
  for (size_t slot = 0; slot < this->slots(); ++slot)
    slots.push_back({.seconds = moments_[slot].seconds, .steps = between(slot, slot + 1, &Moment::steps)});
  const double ended =
      std::max(end().seconds, std::min(moments_[last_busy_ + 1].seconds, end().seconds) + idle_at_end_);
  return {slots, ended, ended};
}

}  // namespace gpuleak
