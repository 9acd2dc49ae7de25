#include <bit>

#include "tests/corpus/families.h"

namespace gpuleak::corpus {
namespace {

// Healthy. Its twin leaks, and then sits idle.
void cache_in_a_silent_loop(Program& p) {
  p.setting.marks = false;
  p.setting.work = p.setting.traffic = 0;
  const int filled = p.step_at(0.3, 0.85);
  p.loop([&](int step) {
    if (step < filled) p.acquire(kSuspect, kMiB);
  });
}

// Healthy. Its twin has no limit.
void cache_larger_than_the_run(Program& p) {
  p.loop([&](int) { p.acquire(kSuspect, kMiB); });
}

// Its twin is a cache that fills late.
void leak_stops_in_the_same_loop(Program& p) {
  p.show_loop();
  const int stop = p.step_at(0.6, 0.85);
  p.loop([&](int step) {
    if (step < stop) p.leak(kSuspect, kMiB);
  });
}

// Its twin is a buffer that doubles at each record request.
void leak_into_a_doubling_vector(Program& p) {
  Handle vector = p.acquire(kSuspect, kMiB);
  p.truth.objects = 1;
  p.loop([&](int step) {
    if (!std::has_single_bit(static_cast<unsigned>(step))) return;
    p.release(std::exchange(vector, p.acquire(kSuspect, p.truth.bytes = 2 * step * kMiB)));
  });
}

// Its twin is lazy set-up.
void leak_of_four_objects(Program& p) {
  std::vector<int> when(4);
  for (int& step : when) step = p.step_at(0, 1);
  p.loop([&](int step) {
    for (const int chosen : when)
      if (chosen == step) p.leak(kSuspect, kMiB);
  });
}

constexpr Family kFamilies[] = {
    {"cache_in_a_silent_loop", cache_in_a_silent_loop},
    {"cache_larger_than_the_run", cache_larger_than_the_run},
    {"leak_stops_in_the_same_loop", leak_stops_in_the_same_loop},
    {"leak_into_a_doubling_vector", leak_into_a_doubling_vector},
    {"leak_of_four_objects", leak_of_four_objects},
};

}  // namespace

std::span<const Family> blind_spot_families() { return kFamilies; }

}  // namespace gpuleak::corpus
