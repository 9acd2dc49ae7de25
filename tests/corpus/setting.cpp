#include "tests/corpus/setting.h"

#include <algorithm>
#include <array>
#include <cstdio>

namespace gpuleak::corpus {

Setting draw_setting(Random& random) {
  constexpr double kShortestLoop = 0.001;
  Setting setting;
  if (random.chance(0.1)) {
    setting.steps = 240;
    setting.step_seconds = 1.0 / 3 / 240;
  } else {
    setting.steps = random.count(50, 20'000);
    setting.step_seconds = std::max(random.scale(1e-6, 0.5), kShortestLoop / setting.steps);
  }
  const auto sometimes = [&](double probability, double low, double high) {
    return random.chance(probability) ? setting.loop_seconds() * random.scale(low, high) : 0;
  };
  setting.jitter = random.uniform(0, 0.6);
  setting.first_step_seconds = sometimes(0.3, 0.01, 1);
  setting.idle_before = sometimes(0.4, 0.05, 5);
  setting.idle_after = sometimes(0.3, 0.05, 5);
  setting.pauses = random.chance(0.35) ? random.integer(1, 3) : 0;
  setting.set_up_objects = random.chance(0.7) ? random.count(1, 300) : 0;
  setting.marks = random.chance(0.35);
  setting.work = random.chance(0.4) ? random.count(1, 200) : 0;
  setting.traffic = random.chance(0.35) ? random.integer(1, 3) : 0;
  setting.uses_gl = random.chance(0.3);
  setting.meter = !setting.uses_gl && random.chance(0.4);
  setting.exit = static_cast<Exit>(random.integer(0, 2));
  setting.is_observed = random.chance(0.6);
  return setting;
}

std::string text_of(const Setting& setting) {
  constexpr std::array kExits = {"tidy", "untidy", "killed"};
  std::array<char, 200> text{};
  std::snprintf(
      text.data(), text.size(),
      "steps=%d seconds=%.3g observed=%d marks=%d work=%d traffic=%d set-up=%d pauses=%d idle=%.2g meter=%d gl=%d %s",
      setting.steps, setting.loop_seconds(), setting.is_observed, setting.marks, setting.work, setting.traffic,
      setting.set_up_objects, setting.pauses, setting.idle_after, setting.meter, setting.uses_gl,
      kExits[static_cast<size_t>(setting.exit)]);
  return text.data();
}

}  // namespace gpuleak::corpus
