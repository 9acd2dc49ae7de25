// The estimator, by example. tests/corpus measures how often they are right.
#include <cmath>
#include <functional>
#include <map>
#include <utility>

#include "report/verdict/cause.h"
#include "tests/corpus/random.h"
#include "tests/unit/catch.h"

namespace gpuleak {
namespace {

constexpr int kSteps = 200;
constexpr double kStepSeconds = 0.01;

using Curve = std::function<double(int step)>;

// One slot for each marked step.
Clock steps_of(const Curve& seconds = [](int) { return kStepSeconds; }) {
  std::vector<Moment> slots;
  double now = 0;
  for (int step = 0; step < kSteps; now += seconds(step++)) slots.push_back({.seconds = now, .calls = 4, .steps = 1});
  return {slots, now, now};
}

// A site that holds `level` after each step, and acquires only when that rises.
Series holding(const Curve& level) {
  Series series;
  double before = 0;
  for (int step = 0; step < kSteps; ++step) {
    const double after = std::floor(level(step));
    const bool rises = after > before;
    series.push_back({std::min(before, after), std::max(before, after), after, rises ? 1U : 0U,
                      rises ? static_cast<uint64_t>(after) : 0});
    before = after;
  }
  return series;
}

// A site that takes `size` in each step and gives it back.
Series borrowing(const Curve& size) {
  Series series;
  for (int step = 0; step < kSteps; ++step) series.push_back({0, size(step), 0, 1, static_cast<uint64_t>(size(step))});
  return series;
}

Shape shape_of(const Curve& level) { return estimate(holding(level), steps_of()).shape; }

Curve records_at(const std::map<int, double>& sizes) {
  return [sizes](int step) { return std::prev(sizes.upper_bound(step))->second; };
}

TEST_CASE("the floor is the least that is held from then on") {
  const Series series{{0, 5, 5, 1}, {2, 5, 2, 0}, {2, 9, 9, 1}, {4, 9, 4, 0}, {4, 6, 6, 1}, {6, 7, 7, 1}};
  CHECK(floor_of(series).levels == std::vector<double>{2, 2, 4, 4, 6, 7});
  CHECK(floor_of(series, 2).levels.size() == 3);
}

TEST_CASE("a model that is fitted before more work is no leak, though a busy processor made the fitting slow") {
  constexpr int kFitted = kSteps / 2;
  const auto reason = [](double sequel_seconds, double sequel_calls) {
    std::vector<Moment> slots;
    double now = 0;
    for (int step = 0; step < kSteps; ++step) {
      slots.push_back({.seconds = now, .calls = 100 * (step < kFitted ? 1 : sequel_calls)});
      now += kStepSeconds * (step < kFitted ? 1 : sequel_seconds);
    }
    const Clock clock(slots, now, now);
    const Estimate growth = estimate(holding([](int step) { return std::min(step + 1, int{kFitted}); }), clock);
    return weigh(growth, {.clock = clock, .around = {.has_company = true}, .is_host = true});
  };
  CHECK(reason(0.6, 2.5) == Reason::stopped);
  CHECK(reason(0.23, 2.5) == Reason::stopped);
  CHECK(reason(0.4, 0.8) == Reason::ended_with_loop);  // an evaluation
  CHECK(reason(0.1, 20) == Reason::ended_with_loop);   // saving the results
}

TEST_CASE("ten marked steps of microseconds keep their shape, wherever the scheduler holds them up") {
  const int stalled = GENERATE(range(0, 10));
  std::vector<Moment> slots;
  Series series;
  double now = 0;
  for (int step = 0; step < 10; now += step++ == stalled ? 1.5e-3 : 6e-5) {
    slots.push_back({.seconds = now, .calls = 2, .steps = 1});
    series.push_back({1.0 * step, step + 1.0, step + 1.0, 1});
  }
  CHECK(estimate(series, Clock(slots, now, now)).shape == Shape::rising);
}

TEST_CASE("a ripple on a last climb does not hide the teeth before it") {
  const auto level = [](int step) {
    const int since_fall = step < 40 ? step : step < 70 ? step - 40 : step - 70;
    return 10.0 * since_fall - (step >= 170 ? 85 : 0);
  };
  const Series series = holding(level);
  CHECK(dips_of(series, floor_of(series), steps_of()).last_long < 75);
}

TEST_CASE("a steady climb with two short halts is not three rounds of a loop") {
  const auto halting = [](int halt) {
    return holding([halt](int step) { return step / 66 * (66 - halt) + std::min(step % 66, 66 - halt); });
  };
  CHECK(estimate(halting(10), steps_of(), 197).bursts == 0);
  CHECK(estimate(halting(10), steps_of(), 197).shape == Shape::rising);
  CHECK(estimate(halting(56), steps_of(), 197).bursts == 3);
}

TEST_CASE("bursts that make nearly all the calls are off the beat if unlike lulls lie between them") {
  constexpr int kBurstSlots = 10;
  struct Round {
    int lull_slots;
    double slowness;
  };
  const auto judge = [](const std::vector<Round>& rounds) {
    std::vector<Moment> slots;
    Series series;
    double now = 0, level = 0;
    for (const Round& round : rounds)
      for (int slot = 0; slot < kBurstSlots + round.lull_slots; ++slot) {
        slots.push_back({.seconds = now, .calls = slot < kBurstSlots ? 1000.0 : 1.0});
        now += kStepSeconds * round.slowness;
        const double before = std::exchange(level, level + (slot == kBurstSlots / 2 ? 100 : 0));
        series.push_back({before, level, level, level > before ? 1U : 0U});
      }
    const Estimate growth = estimate(series, Clock(slots, now, now));
    REQUIRE(growth.bursts == rounds.size());
    return growth.is_off_beat;
  };
  CHECK(judge({{2, 1}, {1, 1}, {16, 1}, {16, 1}}));
  CHECK_FALSE(judge({{8, 1}, {8, 1}, {8, 1}, {8, 1}}));
  CHECK_FALSE(judge({{8, 1}, {8, 1}, {8, 2.5}, {8, 1}}));  // a busy processor
}

TEST_CASE("a small block that lay long before a climb does not make the climb a last tooth") {
  constexpr int kStart = 90;
  const Series series = holding([](int step) {
    return step >= kStart ? (step - kStart + 1) * 1e6 : step > 10 && step < 80 ? 64 + 64 * (step > 60) : 0;
  });
  const Estimate growth = estimate(series, steps_of());
  CHECK(growth.shape == Shape::rising);
  CHECK_FALSE(growth.of_peaks);
}

TEST_CASE("a teardown does not lower the floor") {
  CHECK(floor_of(holding([](int step) { return step < 190 ? step + 1 : 0; })).live() == 190);
}

TEST_CASE("a small temporary does not cost a pile that is torn down its last rise") {
  const auto live = [](double temporary, double peak) {
    return floor_of({{0, 100, 100, 1}, {100, 200 + temporary, 200, 2}, {200, peak, peak, 1}, {0, peak, 0, 0}}).live();
  };
  CHECK(live(1, 300) == 299);
  CHECK(live(100, 300) == 200);  // the last block may be one more temporary
  CHECK(live(1, 9000) == 300);   // and so may one that is far larger than any rise
}

TEST_CASE("a site that never acquires has no floor and no growth") {
  CHECK(floor_of({}).live() == 0);
  CHECK(shape_of([](int) { return 0; }) == Shape::flat);
}

TEST_CASE("a tooth is climbed, and something held for a while is not a tooth") {
  const auto longest_dip = [](const Curve& level) {
    const Series series = holding(level);
    return dips_of(series, floor_of(series), steps_of()).longest;
  };
  CHECK(longest_dip([](int step) { return step % 50; }) == Approx(0.25).margin(0.01));
  CHECK(longest_dip([](int step) { return step < 100 ? 500 : step / 190; }) == 0);
}

TEST_CASE("a steady leak has its size, its rates and its evidence") {
  const Clock clock = steps_of();
  const Estimate growth = estimate(holding([](int step) { return 3 * (step + 1); }), clock);
  REQUIRE(growth.shape == Shape::rising);
  CHECK(growth.floor.live() == 3 * kSteps);
  CHECK(rate_of(growth.floor, growth, clock, &Moment::steps).value_or(0) == Approx(3));
  CHECK(rate_of(growth.floor, growth, clock, &Moment::seconds).value_or(0) == Approx(3 / kStepSeconds));
  CHECK(growth.windows_risen == growth.windows);
}

TEST_CASE("these are leaks") {
  SECTION("a late start") {
    CHECK(shape_of([](int step) { return std::max(0, step - 150); }) == Shape::rising);
  }
  SECTION("a little on top of a large set-up") {
    CHECK(shape_of([](int step) { return 1e6 + step; }) == Shape::rising);
  }
  SECTION("one object at each of six checkpoints") {
    CHECK(shape_of([](int step) { return step / 33; }) == Shape::rising);
  }
  SECTION("growth under a sawtooth") {
    CHECK(shape_of([](int step) { return step + 5 * (step % 20); }) == Shape::rising);
  }
  SECTION("growth that is all released at exit") {
    CHECK(shape_of([](int step) { return step < 195 ? step : 0; }) == Shape::rising);
  }
}

TEST_CASE("these are not leaks") {
  SECTION("set-up") {
    CHECK(shape_of([](int) { return 100; }) == Shape::stepped);
  }
  SECTION("a cache that fills late, in a loop that goes on") {
    CHECK(shape_of([](int step) { return std::min(step, 170); }) == Shape::stopped);
  }
  SECTION("a cache that fills ever more slowly") {
    CHECK(shape_of([](int step) { return 1000 * (1 - std::exp(-step / 70.0)); }) == Shape::slowing);
    CHECK(shape_of([](int step) { return 1000 * std::log(step + 1); }) == Shape::slowing);
  }
  SECTION("a sawtooth whose last tooth is its longest") {
    CHECK(shape_of([](int step) { return step < 100 ? step % 50 : step - 100; }) < Shape::stopped);
  }
  SECTION("three parts that are built on first use") {
    CHECK(shape_of(records_at({{0, 10}, {20, 50}, {180, 55}})) < Shape::stopped);
  }
}

TEST_CASE("three even rises are enough to tell") {
  CHECK(shape_of([](int step) { return step / 60; }) == Shape::rising);
}

TEST_CASE("a random walk is seldom called a leak") {
  int leaks = 0;
  for (uint64_t seed = 0; seed < 500; ++seed) {
    corpus::Random random(seed);
    int level = 0;
    leaks += shape_of([&](int) { return level = std::max(0, level + random.integer(-1, 1)); }) == Shape::rising ? 1 : 0;
  }
  CHECK(leaks <= 10);
}

TEST_CASE("a temporary leaks if its peak keeps rising") {
  const Estimate growth = estimate(borrowing([](int step) { return 100 + step; }), steps_of());
  CHECK(growth.shape == Shape::rising);
  CHECK(growth.of_peaks);
  CHECK(estimate(borrowing([](int step) { return 100 + std::min(step, 100); }), steps_of()).shape < Shape::stopped);
}

TEST_CASE("the rate of a leak leaves out a cache that filled beside it") {
  const Clock clock = steps_of();
  const Estimate growth = estimate(holding([](int step) { return step + 9 * std::min(step, 90); }), clock);
  REQUIRE(growth.shape == Shape::rising);
  CHECK(rate_of(growth.floor, growth, clock, &Moment::steps).value_or(0) == Approx(1));
}

TEST_CASE("the rate of a leak leaves out a slow set-up on its line") {
  const Clock clock = steps_of();
  const Estimate growth =
      estimate(holding([](int step) { return std::min(step, 60) + 10 * std::max(0, step - 130); }), clock);
  CHECK(rate_of(growth.floor, growth, clock, &Moment::steps).value_or(0) == Approx(10));
}

TEST_CASE("a leak that slows its own loop is not levelling off") {
  const Clock slowing = steps_of([](int step) { return 1e-3 * std::exp(step / 40.0); });
  CHECK(estimate(holding([](int step) { return step; }), slowing).shape == Shape::rising);
}

TEST_CASE("a leak is not levelling off because its machine got busy and its exit handlers made many calls") {
  constexpr int kStart = 100, kBusyFrom = 170;
  std::vector<Moment> slots;
  double now = 0;
  for (int step = 0; step < kSteps; now += step++ < kBusyFrom ? kStepSeconds : 2.5 * kStepSeconds)
    slots.push_back({.seconds = now, .calls = step < kStart ? 1e4 : step == kSteps - 1 ? 5e3 : 100});
  const Series series = holding([](int step) { return std::max(0, step - kStart + 1); });
  CHECK(estimate(series, {slots, now, now}).shape == Shape::rising);
}

TEST_CASE("a few lumps of other calls are no clock, for a leak whose machine got busy or for a cache that fills") {
  constexpr int kLumpsApart = 49, kBusyFrom = 175;
  const auto shape = [](const Curve& level, double slowed_by) {
    const Series series = holding(level);
    std::vector<Moment> slots;
    double now = 0;
    for (int step = 0; step < kSteps; now += kStepSeconds * (step++ < kBusyFrom ? 1 : slowed_by))
      slots.push_back({.seconds = now, .calls = step < kSteps / 2 || step % kLumpsApart != 0 ? 1.0 : 257});
    return estimate(series, {slots, now, now}).shape;
  };
  CHECK(shape([](int step) { return step; }, 3) == Shape::rising);
  CHECK(shape([](int step) { return 400 * (1 - std::exp(-step / 70.0)); }, 1) == Shape::slowing);
}

TEST_CASE("a pause counts for as long as the steps around it") {
  const Clock clock = steps_of([](int step) { return step == 50 ? 3600 : kStepSeconds; });
  CHECK(clock[100].active == Approx(0.5));
  CHECK(clock.slot_at(1000, &Moment::seconds) == 50);
}

TEST_CASE("a leak with no loop in sight is still one after a pause and a long idle end") {
  constexpr int kSlots = 700;
  std::vector<Moment> slots;
  Series series;
  double now = 0;
  for (int slot = 0; slot < kSlots; ++slot) {
    slots.push_back({.seconds = now, .calls = 1});
    series.push_back({1.0 * slot, slot + 1.0, slot + 1.0, 1});
    now += slot == 100 || slot == 300 ? slot / 100.0 : 1e-3;
  }
  CHECK(estimate(series, Clock(slots, now, now + 60)).shape == Shape::rising);
}

TEST_CASE("a buffer that steps up at ever rarer records is a high-water mark") {
  const auto steps = high_water_steps(holding(records_at({{0, 100}, {3, 130}, {11, 135}, {60, 190}})), steps_of());
  REQUIRE(steps.size() == 4);
  CHECK(steps.back().seconds == Approx(60 * kStepSeconds));
  CHECK(steps.back().request_bytes == 190);
  CHECK(steps.back().held_bytes == 190);
}

TEST_CASE("these are not high-water marks") {
  SECTION("a buffer that is regrown by a fixed amount") {
    CHECK(high_water_steps(holding([](int step) { return 100 * (1 + step / 25); }), steps_of()).empty());
  }
  SECTION("a temporary that sets records") {
    CHECK(high_water_steps(borrowing(records_at({{0, 100}, {3, 130}, {11, 135}, {60, 190}})), steps_of()).empty());
  }
  SECTION("a large table, and a few small blocks after it") {
    Series series = holding(records_at({{0, 1e6}, {2, 5e8}, {9, 5e8 + 300}, {10, 5e8 + 1000}, {11, 5e8 + 9000}}));
    series[9].request = 300;
    series[10].request = 700;
    series[11].request = 8000;
    CHECK(high_water_steps(series, steps_of()).empty());
  }
  SECTION("two steps") { CHECK(high_water_steps(holding(records_at({{0, 100}, {9, 200}})), steps_of()).empty()); }
}

}  // namespace
}  // namespace gpuleak
