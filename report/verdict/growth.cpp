#include "report/verdict/growth.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "report/verdict/levelling.h"
#include "report/verdict/wandering.h"

namespace gpuleak {
namespace {

constexpr double kWarmUp = 0.25;        // of the time from the first rise to the last
constexpr size_t kSeparateRises = 5;    // after the warm-up
constexpr int kWindows = 40;            // rises within one window are not separate
constexpr double kShortestSpan = 0.12;  // of the run, after the warm-up
constexpr double kBurstSeconds = 0.05;
constexpr Clock kStepClock = [](const Moment& moment) { return moment.steps; };

class Rule {
 public:
  Rule(const Series& series, const Timeline& timeline, size_t limit)
      : series_(series), timeline_(timeline), growth_{.floor = floor_of(series, limit), .limit = limit} {}

  Growth judge() {
    dips_ = dips_of(series_, floor(), timeline_);
    find_rises();
    if (!rises_.empty()) growth_.trend = decide();
    return std::move(growth_);
  }
  bool had_dips() const { return dips_.any; }

 private:
  struct Rise {
    size_t slot;
    double size;
  };

  const Floor& floor() const { return growth_.floor; }
  double at(size_t slot, Clock clock = kBlendedClock) const { return clock(timeline_[slot]); }
  double between(size_t from, size_t to, Clock clock = kBlendedClock) const { return at(to, clock) - at(from, clock); }
  double tail(Clock clock) const { return std::max(0.0, 1 - dips_.longest - at(growth_.last + 1, clock)); }
  double seconds() const { return timeline_[growth_.last].seconds - timeline_[growth_.first].seconds; }
  double seconds_after() const {
    return timeline_.end().seconds + timeline_.idle_after() - timeline_[growth_.last].seconds;
  }
  std::span<const Rise> warm_rises() const { return std::span(rises_).subspan(warm_index_); }

  // The last stretch, as long as the longest dip, may be a sawtooth's last tooth; so may a last rise of a dip's depth.
  void find_rises() {
    if (floor().levels.empty()) return;
    const size_t cut = floor().levels.size() - 1;
    const size_t end = dips_.any ? std::min(cut, timeline_.slot_at(at(cut) - dips_.longest)) : cut;
    noise_ = std::min(dips_.usual_depth, (floor().at(end) - floor().start) / 16);
    std::vector<size_t> slots;
    for (size_t slot = 0; slot <= end && floor().before(slot) < floor().at(end) - noise_; ++slot)
      if (floor().at(slot) > floor().before(slot)) slots.push_back(slot);
    if (slots.empty()) return;
    growth_.first = slots.front();
    growth_.last = slots.back();

    const double window = between(growth_.first, growth_.last, kTimeClock) / kWindows;
    for (const size_t slot : slots) {
      if (rises_.empty() || between(rises_.back().slot, slot, kTimeClock) > window) rises_.push_back({slot, 0});
      rises_.back().size += floor().at(slot) - floor().before(slot);
    }
    const double warm = at(growth_.first) + kWarmUp * between(growth_.first, growth_.last);
    while (warm_index_ + 1 < rises_.size() && at(rises_[warm_index_].slot) < warm) ++warm_index_;
    growth_.warm = rises_[warm_index_].slot;
    count_windows(slots);
  }

  void count_windows(const std::vector<size_t>& slots) {
    growth_.windows =
        static_cast<int>(std::min<size_t>(kWindows, slots.size() >= 2 * kWindows ? kWindows : rises_.size()));
    const double length = between(growth_.first, growth_.last, kTimeClock);
    int latest = -1;
    for (const size_t slot : slots) {
      const double share = length > 0 ? between(growth_.first, slot, kTimeClock) / length : 0;
      const int window = std::min(growth_.windows - 1, static_cast<int>(share * growth_.windows));
      growth_.windows_risen += std::exchange(latest, window) != window ? 1 : 0;
    }
  }

  Trend decide() {
    const bool filled_gradually = rises_.size() >= kSeparateRises && seconds() >= kBurstSeconds / 5 &&
                                  between(growth_.first, growth_.last, kTimeClock) >= 0.02;
    const Trend harmless = filled_gradually ? Trend::bounded : Trend::flat;
    if (rises_.size() < 2) return harmless;
    growth_.stopped = has_stopped();
    if (growth_.stopped && !ended_with_its_loop()) return harmless;
    if (only_wanders(series_, growth_, dips_, timeline_)) return harmless;

    const bool regular = is_regular();
    if (warm_rises().size() < kSeparateRises) {
      if (!regular || between(growth_.first, growth_.last) < 0.4) return harmless;
      if (rises_.size() < kSeparateRises)
        return rises_.size() > 2 || !has_any_loop() ? unless_idle(Trend::undecided) : harmless;
    } else if (!is_spread_out() || (!regular && is_levelling(series_, growth_, judged_end(), timeline_))) {
      return harmless;
    }
    if (!regular && !is_in_working_loop() && peters_out(growth_, timeline_)) return harmless;
    return seconds() >= kBurstSeconds ? Trend::leak : judge_burst();
  }

  // The last slot in which a rise would have been seen.
  size_t judged_end() const {
    if (growth_.stopped || dips_.longest >= 0.03 || noise_ > 0) return growth_.last;
    return std::max(growth_.last, timeline_.slot_at(at(growth_.last + 1) + tail(kBlendedClock)));
  }

  // Set-up looks the same as a fast leak until something else happens.
  Trend judge_burst() const {
    constexpr double kManySteps = 20, kVeryManySteps = 200;
    const double rises = growth_.grown() / std::max(1.0, smallest_rise());
    if (timeline_[growth_.last].steps - timeline_[growth_.first].steps >= kManySteps) return Trend::leak;
    if (!is_in_working_loop() || rises < kManySteps) return unless_idle(Trend::undecided);
    return rises >= kVeryManySteps ? Trend::leak : unless_idle(Trend::leak);
  }

  Trend unless_idle(Trend trend) const {
    return seconds() < kBurstSeconds && seconds_after() > std::max(0.25, 8 * seconds()) ? Trend::flat : trend;
  }

  double smallest_rise() const {
    double smallest = growth_.grown();
    for (size_t slot = growth_.first; slot <= growth_.last; ++slot) {
      const double rise = (floor().at(slot) - floor().before(slot)) / std::max<double>(1, series_[slot].acquires);
      if (rise > 0) smallest = std::min(smallest, rise);
    }
    return smallest;
  }

  std::vector<double> gaps(std::span<const Rise> rises, Clock clock) const {
    std::vector<double> gaps;
    for (size_t index = 1; index < rises.size(); ++index)
      gaps.push_back(between(rises[index - 1].slot, rises[index].slot, clock));
    if (gaps.empty()) gaps.push_back(between(growth_.first, growth_.last, clock));
    std::ranges::sort(gaps);
    return gaps;
  }

  // Equal rises at equal gaps mark a loop, however few they are.
  bool is_regular() const {
    const auto [least, most] = std::ranges::minmax(rises_, {}, &Rise::size);
    const auto is_even = [this](Clock clock) { return gaps(rises_, clock).back() <= 2 * gaps(rises_, clock).front(); };
    if (most.size > 1.1 * least.size) return false;
    if (others_keep_time(series_, growth_, timeline_) && is_even(kTickClock)) return true;
    // Cutting pauses would make any few gaps even, so most of them must be even uncut too.
    const auto uncut = gaps(rises_, [](const Moment& moment) { return moment.seconds; });
    return is_even(kTimeClock) && uncut[uncut.size() - 1 - (uncut.size() - 1) / 3] <= 2 * uncut.front();
  }

  bool is_spread_out() const {
    const auto is_spread = [this](Clock clock) {
      const double span = between(growth_.warm, growth_.last, clock);
      return span >= kShortestSpan && gaps(warm_rises(), clock).back() <= span * 0.6;
    };
    const double steps = timeline_[growth_.last].steps - timeline_[growth_.warm].steps;
    if (steps >= std::max(8.0, kShortestSpan * timeline_.end().steps) &&
        gaps(warm_rises(), kStepClock).back() <= steps * 0.6)
      return true;
    return is_spread(kTimeClock) || (is_spread(kTickClock) && between(growth_.warm, growth_.last, kTimeClock) >= 0.03);
  }

  bool has_stopped() const {
    const auto usual = gaps(warm_rises(), kBlendedClock);
    const double mean = between(growth_.warm, growth_.last) / static_cast<double>(usual.size());
    const double hidden_by_noise = noise_ / growth_.grown() * between(growth_.first, growth_.last);
    const double allowed = is_regular() ? 1.6 * usual.back() : std::max(3 * mean, 1.5 * usual.back());
    return tail(kBlendedClock) > std::max(allowed, 0.04) + 1.5 * hidden_by_noise;
  }

  bool has_any_loop() const {
    constexpr double kRepeats = 20;
    const Moment &from = timeline_[growth_.first], &to = timeline_.end();
    return to.steps - from.steps >= kRepeats || to.work - from.work >= 5 * kRepeats ||
           std::ranges::any_of(timeline_.sites,
                               [](const Busy& site) { return site.gives_back && site.slots >= kRepeats; });
  }

  // Those that gave back what they took, all through the later part of the growth.
  std::vector<Busy> companions() const {
    const size_t middle = timeline_.slot_at((at(growth_.warm) + at(growth_.last)) / 2);
    std::vector<Busy> found;
    for (const Busy& site : timeline_.sites)
      if (site.gives_back && site.first <= growth_.warm && site.last > middle) found.push_back(site);
    return found;
  }

  bool is_in_working_loop() const {
    const Moment &from = timeline_[growth_.first], &to = timeline_[growth_.last];
    const double enough = static_cast<double>(rises_.size()) / 2;
    return to.steps - from.steps >= enough || to.work - from.work >= enough || !companions().empty();
  }

  // A cache stops while its loop goes on. A leak stops because its loop did, as training does before an evaluation.
  bool ended_with_its_loop() const {
    const size_t well_after = timeline_.slot_at((at(growth_.last + 1) + 1) / 2);
    if (floor().levels.size() > well_after) return false;
    const Moment &from = timeline_[growth_.warm], &to = timeline_[growth_.last], &end = timeline_.end();
    const bool had_work = to.steps - from.steps >= 2 || to.work - from.work >= 5;
    const bool works_on =
        end.steps > timeline_[well_after].steps + 1 || end.work - timeline_[growth_.last + 1].work >= 10;
    // A load is over before the work begins.
    if (works_on && !had_work) return false;

    const std::vector<Busy> others = companions();
    const auto going_on = std::ranges::count_if(others, [&](const Busy& site) { return site.last >= well_after; });
    const bool new_phase = std::ranges::any_of(timeline_.sites, [&](const Busy& site) {
      return site.first >= growth_.last && site.slots >= 3 && site.last >= well_after;
    });
    const bool steps_ended =
        to.steps - from.steps >= 8 && end.steps - to.steps <= 2 + 2 * gaps(warm_rises(), kStepClock).front();
    if (!steps_ended && (others.empty() ? works_on && !new_phase : 2 * going_on >= std::ssize(others))) return false;

    if (!had_work) return tail(kTimeClock) <= (others.empty() ? 0.3 : 0.35) && tail(kTickClock) <= 0.6;
    const auto [shorter, longer] = std::minmax({tail(kTimeClock), tail(kTickClock)});
    return shorter <= 0.35 && longer <= 0.6;
  }

  const Series& series_;
  const Timeline& timeline_;
  Growth growth_;
  Dips dips_;
  double noise_ = 0;
  std::vector<Rise> rises_;
  size_t warm_index_ = 0;
};

// After the warm-up, or later if a cache was still filling then.
size_t steady_from(const Growth& growth, const Timeline& timeline) {
  constexpr double kFaster = 1.25;
  if (growth.warm >= growth.last) return growth.first;
  const size_t later =
      timeline.slot_at(std::lerp(timeline[growth.first].time_share, timeline[growth.last].time_share, 0.6), kTimeClock);
  if (growth.windows_risen < 20 || later <= growth.warm || later >= growth.last) return growth.warm;
  const Clock clock = timeline[growth.last].steps > timeline[later].steps ? kStepClock : kTimeClock;
  const auto pace = [&](size_t from, size_t to) {
    return (growth.floor.at(to) - growth.floor.at(from)) / std::max(1e-9, clock(timeline[to]) - clock(timeline[from]));
  };
  return pace(growth.warm, later) > kFaster * pace(later, growth.last) ? later : growth.warm;
}

std::optional<double> slope(const Floor& floor, const Growth& growth, const Timeline& timeline, double Moment::*clock) {
  const size_t from = steady_from(growth, timeline);
  const double length = timeline[growth.last].*clock - timeline[from].*clock;
  if (length <= 0) return std::nullopt;
  // Both ends are moved to where their step is complete, so that a step of several calls is not cut in two.
  const auto settled = [&](size_t slot) {
    while (slot + 1 < floor.levels.size() && timeline[slot + 1].steps == timeline[slot].steps &&
           timeline.end().steps > 0 && clock == &Moment::steps)
      ++slot;
    return floor.at(slot);
  };
  return (settled(growth.last) - settled(from)) / length;
}

}  // namespace

Growth judge_growth(const Series& series, const Timeline& timeline) {
  constexpr double kLongestTeardown = 0.12;
  Rule rule(series, timeline, SIZE_MAX);
  Growth growth = rule.judge();
  if (growth.trend == Trend::leak || !rule.had_dips()) return growth;

  // A teardown may itself acquire here.
  const size_t peak = series.rend() - std::ranges::max_element(series.rbegin(), series.rend(), {}, &Sample::high) - 1;
  if (timeline[peak + 1].share() >= 1 - kLongestTeardown && peak + 1 < growth.floor.levels.size())
    if (Growth until_peak = Rule(series, timeline, peak).judge(); until_peak.trend == Trend::leak) return until_peak;

  Growth peaks = Rule(peaks_of(series, timeline), timeline, SIZE_MAX).judge();
  peaks.of_peaks = true;
  // Peaks that the floor follows are only a smoother view of a level that was already judged, so they need more.
  const auto early_rise = [&peaks](const Floor& floor) { return floor.at(peaks.warm) - floor.start; };
  const int needed = 2 * early_rise(growth.floor) > early_rise(peaks.floor) ? 20 : 9;
  return peaks.trend == Trend::leak && !peaks.stopped && peaks.windows_risen >= needed ? peaks : growth;
}

Floor floor_like(const Growth& growth, const Series& series, const Timeline& timeline) {
  return growth.of_peaks ? floor_of(peaks_of(series, timeline)) : floor_of(series, growth.limit);
}

std::optional<double> per_second(const Floor& floor, const Growth& growth, const Timeline& timeline) {
  return slope(floor, growth, timeline, &Moment::seconds);
}

std::optional<double> per_step(const Floor& floor, const Growth& growth, const Timeline& timeline) {
  return slope(floor, growth, timeline, &Moment::steps);
}

}  // namespace gpuleak
