// gpuleak_corpus FIRST_SEED SEEDS [PART_OF_A_NAME]: scores the verdict on each family, and fails if a target is missed.
// With a name, it also lists the runs that went wrong.
#include <charconv>
#include <cstdio>

#include "tests/corpus/score.h"

namespace gpuleak::corpus {
namespace {

constexpr double kLeastFound = 98, kMostFalseAlarms = 0.5, kMostUndecided = 0.5;
constexpr double kLeastLiveRight = 95, kLeastRatesRight = 90;

struct Options {
  uint64_t first_seed = 0, seeds = 0;
  const char* name = nullptr;
};

struct Share {
  int count = 0, of = 0;

  void add(std::optional<bool> outcome) {
    count += outcome.value_or(false) ? 1 : 0;
    of += outcome ? 1 : 0;
  }
  bool at_least(double percent) const { return 100.0 * count >= percent * of; }
  bool at_most(double percent) const { return 100.0 * count <= percent * of; }
  std::string text() const { return of == 0 ? "-" : std::to_string(count) + "/" + std::to_string(of); }
};

struct Tally {
  Share called_leak, undecided, found, live, rate;

  void add(const Score& score, bool leaks) {
    called_leak.add(score.called_leak);
    undecided.add(score.undecided && !score.called_leak);
    if (!leaks) return;
    found.add(score.found);
    live.add(score.live_is_right);
    rate.add(score.rate_is_right);
  }
  void print(std::string_view name) const {
    std::printf("%-30s%12s%12s%12s%12s%12s\n", std::string(name).c_str(), called_leak.text().c_str(),
                undecided.text().c_str(), found.text().c_str(), live.text().c_str(), rate.text().c_str());
  }
};

const char* fault_of(const Score& score, bool leaks) {
  if (!leaks) return score.called_leak ? "false alarm" : score.undecided ? "undecided" : nullptr;
  if (!score.found) return score.called_leak ? "wrong site" : "missed";
  return score.live_is_right == false ? "live" : score.rate_is_right == false ? "rate" : nullptr;
}

Tally run(const char* title, std::span<const Family> families, bool leaks, const Options& options) {
  std::printf("\n%-30s%12s%12s%12s%12s%12s\n", title, "called leak", "undecided", "right site", "live ok", "rate ok");
  Tally total;
  for (const Family& family : families) {
    if (options.name != nullptr && family.name.find(options.name) == family.name.npos) continue;
    Tally tally;
    for (uint64_t seed = options.first_seed; seed - options.first_seed < options.seeds; ++seed) {
      const Score outcome = score(family, seed);
      tally.add(outcome, leaks);
      total.add(outcome, leaks);
      if (const char* fault = fault_of(outcome, leaks); fault != nullptr && options.name != nullptr)
        std::printf("  seed %s: %s: %s\n", std::to_string(seed).c_str(), fault, outcome.setting.c_str());
    }
    tally.print(family.name);
  }
  return total;
}

bool meets_targets(const Options& options) {
  const Tally leaking = run("LEAKING", leaking_families(), true, options);
  leaking.print("all leaking");
  const Tally healthy = run("HEALTHY", healthy_families(), false, options);
  healthy.print("all healthy");
  return leaking.found.of + healthy.called_leak.of != 0 && leaking.found.at_least(kLeastFound) &&
         leaking.live.at_least(kLeastLiveRight) && leaking.rate.at_least(kLeastRatesRight) &&
         healthy.called_leak.at_most(kMostFalseAlarms) && healthy.undecided.at_most(kMostUndecided);
}

bool parse(std::string_view text, uint64_t& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

}  // namespace
}  // namespace gpuleak::corpus

int main(int count, char** arguments) {
  using namespace gpuleak::corpus;
  Options options{.name = count == 4 ? arguments[3] : nullptr};
  if (count < 3 || count > 4 || !parse(arguments[1], options.first_seed) || !parse(arguments[2], options.seeds)) {
    std::fputs("usage: gpuleak_corpus FIRST_SEED SEEDS [PART_OF_A_NAME]\n", stderr);
    return 2;
  }
  const bool met = meets_targets(options);
  std::puts(met ? "\nEvery target is met." : "\nA target is missed.");
  return met ? 0 : 1;
}
