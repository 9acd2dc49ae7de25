#include "report/verdict/estimate.h"

#include <cmath>
#include <utility>

namespace gpuleak {
namespace {

constexpr const Parameters& kP = kParameters;

class Estimator {
 public:
  Estimator(const Series& series, const Clock& clock, size_t limit)
      : series_(series),
        clock_(clock),
        growth_{.floor = floor_of(series, limit), .limit = limit},
        dips_(dips_of(series, growth_.floor, clock)) {
    growth_.has_dips = dips_.any;
    find_rises();
    if (!rises_.empty()) growth_.shape = shape();
    growth_.follows_teeth =
        dips_.last_long != 0 && 2 * (floor().live() - floor().at(dips_.last_long)) > floor().live() - floor().start;
  }

  Estimate result() { return std::move(growth_); }

 private:
  const Floor& floor() const { return growth_.floor; }
  double at(size_t slot, Hand hand = &Moment::position) const { return clock_[slot].*hand; }
  double tail(Hand hand = &Moment::position) const {
    return std::max(0.0, 1 - dips_.longest - at(growth_.last + 1, hand));
  }

  // The last stretch, as long as the longest dip, may be a sawtooth's last tooth; so may a last rise of a dip's depth.
  void find_rises() {
    if (floor().levels.empty()) return;
    const size_t cut = floor().levels.size() - 1;
    const size_t end = dips_.any ? std::min(cut, clock_.slot_at(at(cut) - dips_.longest)) : cut;
    noise_ = std::min(dips_.usual_depth, (floor().at(end) - floor().start) / 16);
    std::vector<size_t> slots;
    for (size_t slot = 0; slot <= end && floor().before(slot) < floor().at(end) - noise_; ++slot)
      if (floor().at(slot) > floor().before(slot)) slots.push_back(slot);
    if (slots.empty()) return;
    growth_.first = slots.front();
    growth_.last = slots.back();

    const double length = clock_.between(growth_.first, growth_.last, &Moment::active);
    for (const size_t slot : slots)
      if (rises_.empty() || clock_.between(rises_.back(), slot, &Moment::active) > length / kP.windows)
        rises_.push_back(slot);
    const double warm = std::lerp(at(growth_.first), at(growth_.last), kP.warm_up);
    while (warm_index_ + 1 < rises_.size() && at(rises_[warm_index_]) < warm) ++warm_index_;
    growth_.warm = rises_[warm_index_];

    growth_.windows = std::min<int>(
        kP.windows, static_cast<int>(std::ssize(slots) >= 2L * kP.windows ? slots.size() : rises_.size()));
    int latest = -1;
    for (const size_t slot : slots) {
      const double share = length > 0 ? clock_.between(growth_.first, slot, &Moment::active) / length : 0;
      const int window = std::min(growth_.windows - 1, static_cast<int>(share * growth_.windows));
      growth_.windows_risen += std::exchange(latest, window) != window ? 1 : 0;
    }
  }

  Shape shape() {
    if (rises_.size() < kP.fewest_bursts) return Shape::stepped;
    if (only_wanders(series_, growth_, dips_, clock_)) return Shape::wandering;
    if (const std::vector<size_t> starts = bursts(); are_even(starts)) {
      growth_.bursts = starts.size();
      growth_.is_off_beat = has_uneven_lulls(starts);
      return tail(&Moment::active) > kP.evenness * gaps(starts, &Moment::active).back() + kP.shortest_stop
                 ? Shape::stopped
                 : Shape::rising;
    }
    if (rises_.size() - warm_index_ < kP.fewest_rises) return Shape::stepped;

    const auto is_spread = [this](Hand hand) {
      const double span = clock_.between(growth_.warm, growth_.last, hand);
      return span > 0 && widest_gap(hand) <= kP.widest_gap * span;
    };
    if (!is_spread(&Moment::active) && !is_spread(&Moment::position)) return Shape::stepped;

    const double usual_gap =
        clock_.between(growth_.warm, growth_.last) / static_cast<double>(rises_.size() - warm_index_ - 1);
    const double hidden_by_noise =
        std::max(noise_, held_above_floor()) / growth_.grown_warm(floor()) * clock_.between(growth_.warm, growth_.last);
    const bool has_stopped = tail() > std::max({3 * usual_gap, 1.5 * widest_gap(&Moment::position), kP.shortest_stop}) +
                                          1.5 * hidden_by_noise;
    const bool ends_in_view = !has_stopped && dips_.longest < 0.03 && noise_ == 0;
    const size_t end =
        ends_in_view ? std::max(growth_.last, clock_.slot_at(at(growth_.last + 1) + tail())) : growth_.last;
    return is_levelling(series_, growth_, end, clock_) ? Shape::slowing : has_stopped ? Shape::stopped : Shape::rising;
  }

  // After the last rise, and for longer than a temporary is. A collection near the end hides so much of a climb.
  double held_above_floor() const {
    double most = 0;
    for (size_t from = growth_.last + 1, to = 0; from < floor().levels.size(); from = to + 1) {
      to = std::max(from, clock_.slot_at(at(from) + kP.shortest_stop / 2));
      if (to >= floor().levels.size()) break;
      most = std::max(most, std::ranges::min(std::span(series_).subspan(from, to + 1 - from), {}, &Sample::low).low -
                                floor().live());
    }
    return most;
  }

  std::vector<double> gaps(std::span<const size_t> slots, Hand hand) const {
    std::vector<double> gaps;
    for (size_t index = 1; index < slots.size(); ++index)
      gaps.push_back(clock_.between(slots[index - 1], slots[index], hand));
    std::ranges::sort(gaps);
    return gaps;
  }
  double widest_gap(Hand hand) const { return gaps(std::span(rises_).subspan(warm_index_), hand).back(); }

  // Where each begins, if the rise came in a few of like size. The first may have set-up in it.
  std::vector<size_t> bursts() const {
    constexpr double kMostBursts = 12, kCrumbs = 1000, kSmallestBurst = 64, kFarLarger = 4, kMostClimbing = 2.0 / 3;
    struct Burst {
      size_t first, last;
      double rise;
    };
    const auto time = [this](size_t from, size_t to) { return clock_.between(from, to, &Moment::active); };
    const double apart = time(growth_.first, growth_.last) / (2 * kMostBursts);
    std::vector<Burst> found;
    for (size_t slot = growth_.first; slot <= growth_.last; ++slot) {
      const double rise = floor().at(slot) - floor().before(slot);
      if (rise <= growth_.grown() / kCrumbs) continue;
      if (found.empty() || time(found.back().last, slot) > apart) found.push_back({slot, slot, 0});
      found.back().rise += rise;
      found.back().last = slot;
    }
    std::erase_if(found, [this](const Burst& burst) { return burst.rise < growth_.grown() / kSmallestBurst; });
    if (found.size() < kP.fewest_bursts || static_cast<double>(found.size()) > kMostBursts) return {};
    // A steady climb with a few short halts has no bursts, and they would be taken for the rounds of its loop.
    double climbing = 0;
    for (const Burst& burst : found) climbing += time(burst.first, burst.last);
    if (climbing > kMostClimbing * time(growth_.first, growth_.last)) return {};
    const auto [least, most] = std::ranges::minmax(std::span(found).subspan(1), {}, &Burst::rise);
    if (most.rise > kP.evenness * std::min(least.rise, kP.evenness * found[0].rise)) return {};
    // A long climb and then a few stragglers is a cache that has filled.
    if (found[0].rise > kFarLarger * most.rise &&
        2 * time(found[0].first, found[0].last) > time(found[0].first, found[1].first))
      return {};
    std::vector<size_t> starts(found.size());
    std::ranges::transform(found, starts.begin(), &Burst::first);
    return starts;
  }

  // Like rises at even gaps mark a loop, however few they are. Cutting pauses would make any few gaps even, unless
  // other work lies between them.
  bool are_even(const std::vector<size_t>& starts) const {
    const auto is_even = [&](Hand hand, size_t pauses) {
      const std::vector<double> all = gaps(starts, hand);
      return all[0] > 0 &&
             all[all.size() - 1 - pauses] <=
                 (all.size() < kP.fewest_rises && hand == &Moment::seconds ? std::sqrt(kP.evenness) : kP.evenness) *
                     all[0];
    };
    if (starts.empty()) return false;
    return others_keep_time(series_, growth_, clock_)
               ? is_even(&Moment::active, 0) || is_even(&Moment::work, 0)
               : is_even(&Moment::active, 0) && is_even(&Moment::seconds, (starts.size() - 2) / 3);
  }

  // Bursts that make nearly all the calls are even by them wherever they fall, as a few compilations are in a loop that
  // waits for its data. A busy processor slows a round down, but not to a lull.
  bool has_uneven_lulls(const std::vector<size_t>& starts) const {
    std::vector<double> lulls(starts.size() - 1);
    for (size_t gap = 0; gap < lulls.size(); ++gap)
      for (size_t slot = starts[gap]; slot < starts[gap + 1]; ++slot)
        if (const double time = clock_.between(slot, slot + 1, &Moment::active);
            clock_.between(slot, slot + 1, &Moment::work) < kP.idle_work * time)
          lulls[gap] += time;
    const auto [shortest, longest] = std::ranges::minmax(lulls);
    return longest > kP.evenness * kP.evenness * shortest + (kP.evenness - 1) * gaps(starts, &Moment::active).front();
  }

  const Series& series_;
  const Clock& clock_;
  Estimate growth_;
  Dips dips_;
  double noise_ = 0;
  std::vector<size_t> rises_;  // their slots
  size_t warm_index_ = 0;
};

// After the warm-up, or later if a set-up was slow or a cache was still filling then.
size_t settled_from(const Estimate& growth, const Clock& clock) {
  constexpr double kFaster = 1.25;
  if (growth.warm >= growth.last) return growth.first;
  if (const size_t start = onset(growth, clock, &Moment::active); start > growth.warm) return start;
  const size_t later =
      clock.slot_at(std::lerp(clock[growth.first].active, clock[growth.last].active, 0.6), &Moment::active);
  if (growth.windows_risen < kP.windows / 2 || later <= growth.warm || later >= growth.last) return growth.warm;
  const Hand hand = clock.between(later, growth.last, &Moment::steps) > 0 ? &Moment::steps : &Moment::active;
  const auto pace = [&](size_t from, size_t to) {
    return (growth.floor.at(to) - growth.floor.at(from)) / std::max(1e-9, clock.between(from, to, hand));
  };
  return pace(growth.warm, later) > kFaster * pace(later, growth.last) ? later : growth.warm;
}

}  // namespace

Estimate estimate_floor(const Series& series, const Clock& clock, size_t limit) {
  Estimate growth = Estimator(series, clock, limit).result();
  if (growth.shape == Shape::rising || !growth.has_dips) return growth;

  // A pile that was released has no floor if its line was used again, by a teardown or by other work.
  const auto judged = std::span(series).first(growth.floor.levels.size());
  const size_t peak = judged.rend() - std::ranges::max_element(judged.rbegin(), judged.rend(), {}, &Sample::last) - 1;
  if (peak + 1 < judged.size() && 2 * growth.floor.live() < series[peak].last)
    if (Estimate until_peak = Estimator(series, clock, peak).result();
        until_peak.shape > std::max(growth.shape, Shape::slowing))
      return until_peak;
  return growth;
}

Estimate estimate(const Series& series, const Clock& clock, size_t limit) {
  Estimate growth = estimate_floor(series, clock, limit);
  if (growth.shape == Shape::rising || !growth.has_dips || growth.limit != limit) return growth;

  Estimate peaks = Estimator(peaks_of(series, clock), clock, limit).result();
  peaks.of_peaks = true;
  // Peaks that the floor follows are only a smoother view of a level that was already judged, so they need more.
  const auto early_rise = [&peaks](const Floor& floor) { return floor.at(peaks.warm) - floor.start; };
  const int needed = 2 * early_rise(growth.floor) > early_rise(peaks.floor) ? 20 : 9;
  return peaks.shape == Shape::rising && peaks.windows_risen >= needed ? peaks : growth;
}

Floor floor_like(const Estimate& growth, const Series& series, const Clock& clock) {
  return floor_of(growth.of_peaks ? peaks_of(series, clock) : series, growth.limit);
}

std::optional<double> rate_of(const Floor& floor, const Estimate& growth, const Clock& clock, Hand hand) {
  const size_t from = settled_from(growth, clock);
  const double length = clock.between(from, growth.last, hand);
  if (length <= 0) return std::nullopt;
  // Both ends are moved to where their step is complete, so that a step of several calls is not cut in two.
  const auto settled = [&](size_t slot) {
    while (hand == &Moment::steps && slot + 1 < floor.levels.size() && clock.between(slot, slot + 1, hand) == 0) ++slot;
    return floor.at(slot);
  };
  return (settled(growth.last) - settled(from)) / length;
}

}  // namespace gpuleak
