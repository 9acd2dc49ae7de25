// The rules over series, by example. tests/corpus measures how often they are right.
#include <cmath>
#include <functional>
#include <map>

#include "report/verdict/growth.h"
#include "report/verdict/high_water.h"
#include "tests/corpus/random.h"
#include "tests/unit/catch.h"

namespace gpuleak {
namespace {

constexpr int kSteps = 200;
constexpr double kStepSeconds = 0.01;

using Shape = std::function<double(int step)>;

// One slot for each marked step.
Timeline steps_of(const Shape& seconds = [](int) { return kStepSeconds; }) {
  std::vector<Moment> moments(1);
  for (int step = 0; step < kSteps; ++step) {
    const Moment last = moments.back();
    moments.push_back({.seconds = last.seconds + seconds(step), .ticks = last.ticks + 4, .steps = last.steps + 1});
  }
  return {moments, 0};
}

// A site that holds `level` after each step, and acquires only when that rises.
Series holding(const Shape& level) {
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
Series borrowing(const Shape& size) {
  Series series;
  for (int step = 0; step < kSteps; ++step) series.push_back({0, size(step), 0, 1, static_cast<uint64_t>(size(step))});
  return series;
}

Trend trend_of(const Shape& level) { return judge_growth(holding(level), steps_of()).trend; }

Shape records_at(const std::map<int, double>& sizes) {
  return [sizes](int step) { return std::prev(sizes.upper_bound(step))->second; };
}

TEST_CASE("the floor is the least that is held from then on") {
  const Series series{{0, 5, 5, 1}, {2, 5, 2, 0}, {2, 9, 9, 1}, {4, 9, 4, 0}, {4, 6, 6, 1}, {6, 7, 7, 1}};
  CHECK(floor_of(series).levels == std::vector<double>{2, 2, 4, 4, 6, 7});
  CHECK(floor_of(series, 2).levels.size() == 3);
}

TEST_CASE("a teardown does not lower the floor") {
  CHECK(floor_of(holding([](int step) { return step < 190 ? step + 1 : 0; })).live() == 190);
}

TEST_CASE("a site that never acquires has no floor and no growth") {
  CHECK(floor_of({}).live() == 0);
  CHECK(trend_of([](int) { return 0; }) == Trend::flat);
}

TEST_CASE("a tooth is climbed, and something held for a while is not a tooth") {
  const auto longest_dip = [](const Shape& level) {
    const Series series = holding(level);
    return dips_of(series, floor_of(series), steps_of()).longest;
  };
  CHECK(longest_dip([](int step) { return step % 50; }) == Approx(0.25).margin(0.01));
  CHECK(longest_dip([](int step) { return step < 100 ? 500 : step / 190; }) == 0);
}

TEST_CASE("a steady leak has its size, its rates and its evidence") {
  const Timeline timeline = steps_of();
  const Growth growth = judge_growth(holding([](int step) { return 3 * (step + 1); }), timeline);
  REQUIRE(growth.trend == Trend::leak);
  CHECK(growth.floor.live() == 3 * kSteps);
  CHECK(per_step(growth.floor, growth, timeline).value_or(0) == Approx(3));
  CHECK(per_second(growth.floor, growth, timeline).value_or(0) == Approx(3 / kStepSeconds));
  CHECK(growth.windows_risen == growth.windows);
  CHECK_FALSE(growth.stopped);
}

TEST_CASE("these are leaks") {
  SECTION("a late start") {
    CHECK(trend_of([](int step) { return std::max(0, step - 150); }) == Trend::leak);
  }
  SECTION("a little on top of a large set-up") {
    CHECK(trend_of([](int step) { return 1e6 + step; }) == Trend::leak);
  }
  SECTION("one object at each of six checkpoints") {
    CHECK(trend_of([](int step) { return step / 33; }) == Trend::leak);
  }
  SECTION("growth under a sawtooth") {
    CHECK(trend_of([](int step) { return step + 5 * (step % 20); }) == Trend::leak);
  }
  SECTION("growth that is all released at exit") {
    CHECK(trend_of([](int step) { return step < 195 ? step : 0; }) == Trend::leak);
  }
}

TEST_CASE("these are not leaks") {
  SECTION("set-up") {
    CHECK(trend_of([](int) { return 100; }) == Trend::flat);
  }
  SECTION("a cache that fills late, in a loop that goes on") {
    CHECK(trend_of([](int step) { return std::min(step, 170); }) == Trend::bounded);
  }
  SECTION("a cache that fills ever more slowly") {
    CHECK(trend_of([](int step) { return 1000 * (1 - std::exp(-step / 70.0)); }) == Trend::bounded);
    CHECK(trend_of([](int step) { return 1000 * std::log(step + 1); }) == Trend::bounded);
  }
  SECTION("a sawtooth whose last tooth is its longest") {
    CHECK(trend_of([](int step) { return step < 100 ? step % 50 : step - 100; }) < Trend::undecided);
  }
  SECTION("three parts that are built on first use") {
    CHECK(trend_of(records_at({{0, 10}, {20, 50}, {180, 55}})) < Trend::undecided);
  }
}

TEST_CASE("three even rises are too few to tell") {
  CHECK(trend_of([](int step) { return step / 60; }) == Trend::undecided);
}

TEST_CASE("a random walk is seldom called a leak") {
  int leaks = 0;
  for (uint64_t seed = 0; seed < 500; ++seed) {
    corpus::Random random(seed);
    int level = 0;
    leaks += trend_of([&](int) { return level = std::max(0, level + random.integer(-1, 1)); }) == Trend::leak ? 1 : 0;
  }
  CHECK(leaks <= 10);
}

TEST_CASE("a temporary leaks if its peak keeps rising") {
  const Growth growth = judge_growth(borrowing([](int step) { return 100 + step; }), steps_of());
  CHECK(growth.trend == Trend::leak);
  CHECK(growth.of_peaks);
  CHECK(judge_growth(borrowing([](int step) { return 100 + std::min(step, 100); }), steps_of()).trend == Trend::flat);
}

TEST_CASE("the rate of a leak leaves out a cache that filled beside it") {
  const Timeline timeline = steps_of();
  const Growth growth = judge_growth(holding([](int step) { return step + 9 * std::min(step, 90); }), timeline);
  REQUIRE(growth.trend == Trend::leak);
  CHECK(per_step(growth.floor, growth, timeline).value_or(0) == Approx(1));
}

TEST_CASE("a leak that slows its own loop is not levelling off") {
  const Timeline slowing = steps_of([](int step) { return 1e-3 * std::exp(step / 40.0); });
  CHECK(judge_growth(holding([](int step) { return step; }), slowing).trend == Trend::leak);
}

TEST_CASE("a pause counts for as long as the steps around it") {
  const Timeline timeline = steps_of([](int step) { return step == 50 ? 3600 : kStepSeconds; });
  CHECK(timeline[100].time_share == Approx(0.5));
  CHECK(timeline.slot_at_second(1000) == 50);
}

TEST_CASE("a leak with no loop in sight is still one after a pause and a long idle end") {
  constexpr int kSlots = 700;
  std::vector<Moment> moments(1);
  Series series;
  for (int slot = 0; slot < kSlots; ++slot) {
    const double length = slot == 100 || slot == 300 ? slot / 100.0 : 1e-3;
    moments.push_back({.seconds = moments.back().seconds + length, .ticks = slot + 1.0});
    series.push_back({1.0 * slot, slot + 1.0, slot + 1.0, 1});
  }
  CHECK(judge_growth(series, Timeline(moments, 60)).trend == Trend::leak);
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
  SECTION("two steps") { CHECK(high_water_steps(holding(records_at({{0, 100}, {9, 200}})), steps_of()).empty()); }
}

}  // namespace
}  // namespace gpuleak
