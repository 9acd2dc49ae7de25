// What a pile that grows is for, and how much it matters, by example.
#include "report/growth/severity.h"

#include "tests/unit/catch.h"

namespace gpuleak {
namespace {

constexpr double kMiB = Parameters::kMiB;

// A loop of the user's that kept a sixth of what it acquired, and was followed by twice as much work.
Surroundings before_more_work() {
  return {.calls = {0, 1000, 2000},
          .bytes = {0, 600 * kMiB, 1200 * kMiB},
          .kept_share = 1.0 / 6,
          .is_users = true,
          .is_evident = true,
          .has_ended = true,
          .has_sequel = true};
}

Reason reason_for(const Surroundings& loop, const Circumstances& pile = {}) {
  return weigh({.shape = Shape::rising, .rises = kParameters.spans}, loop, pile);
}

TEST_CASE("a pile that much other work follows is a load, unless its loop was the job's own") {
  Surroundings loop = before_more_work();
  CHECK(reason_for(loop) == Reason::load);
  SECTION("the same code runs afterwards") { loop.same_code_follows = true; }
  SECTION("the backward passes were in it") { loop.work = {{0, 300, 0}}; }
  SECTION("it has not ended") { loop.has_ended = false; }
  CHECK(is_of_leak(reason_for(loop)));
}

TEST_CASE("the most telling kind of work outweighs the others") {
  Surroundings loop = before_more_work();
  const Shares replays{0, 0, 60}, launches{0, 4000, 120};
  loop.work = {launches};
  CHECK(is_of_leak(reason_for(loop)));
  loop.work = {replays, launches};
  CHECK(reason_for(loop) == Reason::load);
}

TEST_CASE("results that are gathered after training are an errand") {
  Surroundings loop = before_more_work();
  loop.calls = {9000, 1000, 0};
  loop.has_sequel = false;
  loop.work = {{300, 0, 0}};
  CHECK(reason_for(loop) == Reason::errand);
}

TEST_CASE("a few calls in a row are too few to tell") {
  const Surroundings loop{.is_users = true};
  CHECK(reason_for(loop, {.calls = 10, .is_exact = true}) == Reason::too_short);
  CHECK(reason_for(loop, {.calls = 50, .is_exact = true}) == Reason::keeps_rising);
}

TEST_CASE("steady growth is a note, a creep and then a leak, and never milder as it gets larger") {
  std::vector<Weight> weights;
  for (int gain = 1024; gain < 1 << 30; gain *= 2)
    weights.push_back(
        weight_of(Reason::keeps_rising, {.gain = 1.0 * gain, .units = 100'000, .rest_of_heap = 500 * kMiB}));
  CHECK(std::ranges::is_sorted(weights));
  weights.erase(std::unique(weights.begin(), weights.end()), weights.end());
  CHECK(weights == std::vector{Weight::note, Weight::creep, Weight::leak});
}

TEST_CASE("what is counted exactly has no floor") {
  CHECK(weight_of(Reason::keeps_rising, {.is_exact = true, .gain = 4096}) == Weight::leak);
}

}  // namespace
}  // namespace gpuleak
