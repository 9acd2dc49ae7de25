// Tells growth that slows down, as a filling cache's does, from growth that keeps its pace.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "report/verdict/estimate.h"

namespace gpuleak {
namespace {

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

// The wait for the next rise counts. One far longer than any before it is what came after the loop, such as the exit
// handlers, and that may begin in the slot of the last rise.
double end_of_wait(const Estimate& growth, size_t end, const Clock& clock, Hand hand) {
  constexpr double kLongestWait = 3;
  double widest_gap = 0;
  for (size_t slot = growth.warm, latest = slot; slot <= growth.last; ++slot)
    if (growth.floor.at(slot) > growth.floor.before(slot))
      widest_gap = std::max(widest_gap, clock.between(std::exchange(latest, slot), slot, hand));
  return std::min(clock[end + 1].*hand, clock[growth.last].*hand + kLongestWait * widest_gap);
}

// What the floor gained in each of `count` equal windows. A slot's gain is spread over its length.
std::vector<double> gains_of(const Estimate& growth, size_t end, const Clock& clock, Hand hand, int count) {
  const size_t start = onset(growth, clock, hand);
  const double from = clock[start].*hand, length = end_of_wait(growth, end, clock, hand) - from;
  const auto level = [&](int window) {
    const double position = from + length * window / count;
    const size_t slot = std::min(end, clock.slot_at(position, hand));
    const double slot_length = clock[slot + 1].*hand - clock[slot].*hand;
    const double done = slot_length > 0 ? (position - clock[slot].*hand) / slot_length : 1;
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

double smallest_rise(const Estimate& growth) {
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
bool only_changed_pace(const Estimate& growth, size_t end, const Clock& clock) {
  constexpr double kSamePace = 0.8, kSlowest = 0.2, kFewestRises = 5;
  const std::vector<double> quarters = gains_of(growth, end, clock, &Moment::active, 4);
  const auto [least, most] = std::ranges::minmax(quarters);
  return least >= std::max(kSlowest * most, kFewestRises * smallest_rise(growth)) &&
         quarters[1] >= kSamePace * quarters[0];
}

bool is_levelling_on(const Estimate& growth, size_t end, const Clock& clock, Hand hand) {
  const std::vector<double> all = gains_of(growth, end, clock, hand, kWindows);
  const Gains gains = Gains(all).subspan(kWarmUpWindows), later = gains.last(gains.size() / 2);
  const double late = sum(later), early = sum(gains) - late;

  const bool can_be_sure = growth.windows_risen >= kRisesToBeSure;
  if (can_be_sure && has_settled(later, smallest_rise(growth))) return false;
  // After a fast start it is the leak that needs proof; otherwise the levelling does.
  if (starts_fast(gains_of(growth, end, clock, hand, kFineWindows)))
    return !can_be_sure || !surely_keeps(gains, kParameters.levelling);
  const bool came_back = 3 * sum(gains.last(2)) >= 0.8 * early;
  return late < kParameters.levelling * early && early - late > kSure * chance_in(gains) && !came_back;
}

// With nothing else in sight, a cache's last misses look like pauses, so plain time is asked where a few uneven rises
// lie.
bool peters_out(const Estimate& growth, const Clock& clock) {
  constexpr size_t kFew = 45;
  constexpr double kUneven = 2, kEarly = 0.41;
  const double same_burst = clock.between(growth.first, growth.last, &Moment::active) / 400;
  std::vector<double> gaps;
  double ages = 0;
  for (size_t slot = growth.first, latest = slot; slot <= growth.last; ++slot) {
    if (growth.floor.at(slot) == growth.floor.before(slot)) continue;
    if (clock.between(latest, slot, &Moment::active) > same_burst) {
      gaps.push_back(clock.between(latest, slot, &Moment::seconds));
      ages += clock.between(growth.first, slot, &Moment::seconds);
    }
    latest = slot;
  }
  if (gaps.empty() || gaps.size() >= kFew) return false;
  std::ranges::sort(gaps);
  return ages / static_cast<double>(gaps.size() + 1) <
             kEarly * clock.between(growth.first, growth.last, &Moment::seconds) &&
         gaps[gaps.size() * 3 / 4] > kUneven * gaps[gaps.size() / 4];
}

}  // namespace

size_t onset(const Estimate& growth, const Clock& clock, Hand hand) {
  const double span = clock[growth.last].*hand - clock[growth.first].*hand;
  const double little = growth.floor.before(growth.first) + growth.grown() / 4;
  size_t start = growth.first, latest = growth.first;
  for (size_t slot = growth.first; slot < growth.last && growth.floor.before(slot) <= little; ++slot) {
    if (growth.floor.at(slot) == growth.floor.before(slot)) continue;
    if (clock[slot].*hand - clock[latest].*hand > span / 4) start = slot;
    latest = slot;
  }
  return start;
}

// Their calls must outnumber the series' own, and come all along. A few lumps, from a timer or from calls that are
// counted in batches, say nothing about the pace between them.
bool others_keep_time(const Series& series, const Estimate& growth, const Clock& clock) {
  const auto own_calls = [&](size_t from, size_t to) {
    double calls = 0;
    for (size_t slot = from; slot < to; ++slot) calls += static_cast<double>(series[slot].acquires);
    return calls;
  };
  const auto slot_of = [&](double window) {
    const double active = std::lerp(clock[growth.warm].active, clock[growth.last].active, window / kWindows);
    return std::clamp(clock.slot_at(active, &Moment::active), growth.warm, growth.last);
  };
  int with_others = 0;
  for (int window = 0; window < kWindows; ++window) {
    const size_t from = slot_of(window), to = slot_of(window + 1) + 1;
    with_others += clock.between(from, to, &Moment::calls) > own_calls(from, to) ? 1 : 0;
  }
  return 2 * with_others > kWindows &&
         clock.between(growth.warm, growth.last, &Moment::calls) >= 2 * own_calls(growth.warm, growth.last);
}

// A leak can slow its program down, so the program's own clock is asked where it has one.
bool is_levelling(const Series& series, const Estimate& growth, size_t end, const Clock& clock) {
  if (clock.between(growth.warm, growth.last, &Moment::steps) >= kParameters.enough_steps)
    return is_levelling_on(growth, end, clock, &Moment::steps);
  if (others_keep_time(series, growth, clock))
    return is_levelling_on(growth, end, clock, &Moment::active) && is_levelling_on(growth, end, clock, &Moment::work);
  return peters_out(growth, clock) ||
         (is_levelling_on(growth, end, clock, &Moment::active) && !only_changed_pace(growth, end, clock));
}

}  // namespace gpuleak
