// How far a process has got with its work. Imports, idling and teardown take no time on this clock.
#pragma once

#include <cstddef>
#include <vector>

namespace gpuleak {

// What had been done when a slot began; or, given to a Clock, what was done in one.
struct Moment {
  double seconds = 0;  // since the process began
  double calls = 0, launches = 0, steps = 0;

  // These are shares of the whole. Steps may get slower or larger, so neither of the first two is always the fairer.
  double active = 0;  // of the time, with its few longest pauses cut short
  double work = 0;    // of the calls
  double position = 0;
};
using Hand = double Moment::*;

class Clock {
 public:
  // A slot with no calls is idle, unless none has any. The last one ends at `stopped`, and the process at `ended`.
  Clock(const std::vector<Moment>& slots, double stopped, double ended);

  size_t slots() const { return moments_.size() - 1; }
  const Moment& operator[](size_t slot) const { return moments_[slot]; }
  const Moment& end() const { return moments_.back(); }
  double between(size_t from, size_t to, Hand hand = &Moment::position) const {
    return moments_[to].*hand - moments_[from].*hand;
  }

  // The last slot that starts at or before `reading`.
  size_t slot_at(double reading, Hand hand = &Moment::position) const;

  size_t last_busy_slot() const { return last_busy_; }
  double idle_seconds_at_end() const { return idle_at_end_; }

  // The same clock, for slots that begin at these times. What was a pause on this one has no calls on that.
  Clock at_seconds(const std::vector<double>& seconds) const;
  Clock of_wall_time() const;

 private:
  std::vector<Moment> moments_;
  size_t last_busy_ = 0;
  double idle_at_end_ = 0, active_seconds_ = 0;
};

}  // namespace gpuleak
