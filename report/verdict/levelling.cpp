#include "report/verdict/levelling.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace gpuleak {
namespace {

// The later half's growth against the earlier half's, after the warm-up. Growth with the logarithm of time gives 0.51.
// A leak that makes each step slower by as much as it leaks gives 0.72.
constexpr double kLevelling = 0.62;
constexpr double kSure = 2.5;  // standard errors
constexpr int kRisesToBeSure = 20;
constexpr int kFineWindows = 64, kWindows = 16, kWarmUpWindows = 4;

using Gains = std::span<const double>;

double sum(Gains gains) { return std::accumulate(gains.begin(), gains.end(), 0.0); }

// The standard error of their sum. Taken from neighbours' differences, so that a trend does not count as chance.
double chance_in(Gains gains) {
  double squares = 0;
  for (size_t index = 1; index < gains.size(); ++index) squares += std::pow(gains[index] - gains[index - 1], 2);
  return std::sqrt(squares / 2 / static_cast<double>(gains.size() - 1) * static_cast<double>(gains.size()));
}

// A little set-up and then a long wait is not where the growth begins.
size_t onset(const Growth& growth, const Timeline& timeline, Clock clock) {
  const double span = clock(timeline[growth.last]) - clock(timeline[growth.first]);
  const double little = growth.floor.before(growth.first) + growth.grown() / 4;
  size_t start = growth.first, latest = growth.first;
  for (size_t slot = growth.first; slot < growth.last && growth.floor.before(slot) <= little; ++slot) {
    if (growth.floor.at(slot) == growth.floor.before(slot)) continue;
    if (clock(timeline[slot]) - clock(timeline[latest]) > span / 4) start = slot;
    latest = slot;
  }
  return start;
}

// What the floor gained in each of `count` equal windows. A slot's gain is spread over its length.
std::vector<double> gains_of(const Growth& growth, size_t end, const Timeline& timeline, Clock clock, int count) {
  const size_t start = onset(growth, timeline, clock);
  const double from = clock(timeline[start]), length = clock(timeline[end + 1]) - from;
  const auto level = [&](int window) {
    const double position = from + length * window / count;
    const size_t slot = std::min(end, timeline.slot_at(position, clock));
    const double slot_length = clock(timeline[slot + 1]) - clock(timeline[slot]);
    const double done = slot_length > 0 ? (position - clock(timeline[slot])) / slot_length : 1;
    return std::lerp(growth.floor.before(slot), growth.floor.at(slot), std::min(done, 1.0));
  };
  std::vector<double> gains(count);
  for (int window = 0; window < count; ++window) gains[window] = level(window + 1) - level(window);
  return gains;
}

// Whether the growth lies earlier than chance would put it. The first window is left out: set-up is there.
bool starts_fast(Gains fine) {
  const Gains gains = fine.subspan(1);
  double moment = 0, squares = 0;
  for (size_t index = 0; index < gains.size(); ++index) {
    moment += gains[index] * (static_cast<double>(index) + 0.5) / static_cast<double>(gains.size());
    squares += gains[index] * gains[index];
  }
  if (squares == 0) return true;
  const double by_chance = std::sqrt(squares / 12) / sum(gains);
  return 0.5 - moment / sum(gains) > std::clamp(1.8 * by_chance, 0.05, 0.15);
}

// Whether the second half of these windows surely gained over `ratio` times as much as the first.
bool surely_keeps(Gains gains, double ratio) {
  constexpr double kErrors = 2;
  const size_t half = gains.size() / 2;
  return sum(gains.last(half)) - ratio * sum(gains.first(half)) >
         kErrors * chance_in(gains) * std::sqrt((1 + ratio * ratio) / 2);
}

double smallest_rise(const Growth& growth) {
  double smallest = growth.grown();
  for (size_t slot = growth.warm; slot <= growth.last; ++slot)
    if (const double rise = growth.floor.at(slot) - growth.floor.before(slot); rise > 0)
      smallest = std::min(smallest, rise);
  return smallest;
}

// A cache has filled, and a leak goes on beside it: several rises in each window, and more even than chance would be.
bool has_settled(Gains gains, double one_rise) {
  const auto [least, most] = std::ranges::minmax(gains);
  const size_t half = gains.size() / 2;
  return least >= 2.5 * one_rise && most <= 1.5 * least && sum(gains.last(half)) >= 0.9 * sum(gains.first(half));
}

// A cache slows down smoothly. A loop that has to share its processor holds one pace, and then another.
bool only_changed_pace(const Growth& growth, size_t end, const Timeline& timeline) {
  constexpr double kSamePace = 0.8, kSlowest = 0.2, kFewestRises = 5;
  const std::vector<double> quarters = gains_of(growth, end, timeline, kTimeClock, 4);
  const auto [least, most] = std::ranges::minmax(quarters);
  return least >= std::max(kSlowest * most, kFewestRises * smallest_rise(growth)) &&
         quarters[1] >= kSamePace * quarters[0];
}

bool is_levelling_on(const Growth& growth, size_t end, const Timeline& timeline, Clock clock) {
  const std::vector<double> all = gains_of(growth, end, timeline, clock, kWindows);
  const Gains gains = Gains(all).subspan(kWarmUpWindows), later = gains.last(gains.size() / 2);
  const double late = sum(later), early = sum(gains) - late;

  const bool can_be_sure = growth.windows_risen >= kRisesToBeSure;
  if (can_be_sure && has_settled(later, smallest_rise(growth))) return false;
  // After a fast start it is the leak that needs proof; otherwise the levelling does.
  if (starts_fast(gains_of(growth, end, timeline, clock, kFineWindows)))
    return !can_be_sure || !surely_keeps(gains, kLevelling);
  const bool came_back = 3 * sum(gains.last(2)) >= 0.8 * early;
  return late < kLevelling * early && early - late > kSure * chance_in(gains) && !came_back;
}

}  // namespace

bool peters_out(const Growth& growth, const Timeline& timeline) {
  constexpr size_t kFew = 45;
  constexpr int kDense = 28;
  constexpr double kUneven = 2, kEarly = 0.42;
  const double start = timeline[growth.first].seconds;
  const double same_burst = (timeline[growth.last].time_share - timeline[growth.first].time_share) / 400;
  std::vector<double> gaps;
  double ages = 0;
  for (size_t slot = growth.first, latest = slot; slot <= growth.last; ++slot) {
    if (growth.floor.at(slot) == growth.floor.before(slot)) continue;
    if (timeline[slot].time_share - timeline[latest].time_share > same_burst) {
      gaps.push_back(timeline[slot].seconds - timeline[latest].seconds);
      ages += timeline[slot].seconds - start;
    }
    latest = slot;
  }
  if (gaps.empty() || gaps.size() >= kFew || growth.windows_risen >= kDense) return false;
  std::ranges::sort(gaps);
  const double time_left = timeline.end().seconds + timeline.idle_after() - start;
  const double centre = ages / static_cast<double>(gaps.size() + 1) / time_left;
  return centre < kEarly && gaps[gaps.size() * 3 / 4] > kUneven * gaps[gaps.size() / 4];
}

bool others_keep_time(const Series& series, const Growth& growth, const Timeline& timeline) {
  double own_ticks = 0;
  for (size_t slot = growth.warm; slot < growth.last; ++slot) own_ticks += static_cast<double>(series[slot].acquires);
  return timeline[growth.last].ticks - timeline[growth.warm].ticks >= 2 * own_ticks;
}

// A leak can slow its program down, so the program's own clock is asked where it has one.
bool is_levelling(const Series& series, const Growth& growth, size_t end, const Timeline& timeline) {
  constexpr double kEnoughSteps = 16;
  const Moment &from = timeline[growth.warm], &to = timeline[growth.last];
  if (to.steps - from.steps >= kEnoughSteps)
    return is_levelling_on(growth, end, timeline, [](const Moment& moment) { return moment.steps; });
  return is_levelling_on(growth, end, timeline, kTimeClock) &&
         (others_keep_time(series, growth, timeline) ? is_levelling_on(growth, end, timeline, kTickClock)
                                                     : !only_changed_pace(growth, end, timeline));
}

}  // namespace gpuleak
