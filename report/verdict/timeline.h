// The run as a row of slots, with the clocks that growth is judged on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace gpuleak {

// One quantity in one slot.
struct Sample {
  double low = 0, high = 0, last = 0;
  uint64_t acquires = 0;
  uint64_t request = 0;  // the largest
};
using Series = std::vector<Sample>;

// The start of a slot. Every clock counts from the start of the run.
struct Moment {
  double seconds = 0;
  double ticks = 0, work = 0, steps = 0;
  double time_share = 0;  // of the run's time, with its few longest pauses cut short
  double tick_share = 0;

  double share() const { return (time_share + tick_share) / 2; }
};
using Clock = double (*)(const Moment&);
inline constexpr Clock kTimeClock = [](const Moment& moment) { return moment.time_share; };
inline constexpr Clock kTickClock = [](const Moment& moment) { return moment.tick_share; };
inline constexpr Clock kBlendedClock = [](const Moment& moment) { return moment.share(); };

// When a site was acquiring. Those that give back what they take show where the program's loops are.
struct Busy {
  size_t first = 0, last = 0, slots = 0;
  bool gives_back = false;
};

class Timeline {
 public:
  // `moments` has one more entry than there are slots.
  Timeline(std::vector<Moment> moments, double idle_after, bool cuts_pauses = true);
  static Timeline of_wall_time(std::vector<Moment> moments) { return {std::move(moments), 0, false}; }

  size_t slots() const { return moments_.size() - 1; }
  const Moment& operator[](size_t slot) const { return moments_[slot]; }
  const Moment& end() const { return moments_.back(); }
  double idle_after() const { return idle_after_; }

  // The last slot that starts at or before `position`.
  size_t slot_at(double position, Clock clock = kBlendedClock) const;
  size_t slot_at_second(double seconds) const;

  std::vector<Busy> sites;

 private:
  std::vector<Moment> moments_;
  double idle_after_;
};

}  // namespace gpuleak
