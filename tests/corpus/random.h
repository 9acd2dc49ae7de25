// Seeded draws. The standard distributions differ between libraries, and the corpus must not.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace gpuleak::corpus {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // SplitMix64.
  uint64_t bits() {
    uint64_t word = state_ += 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
  }

  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
  }
  bool chance(double probability) { return uniform() < probability; }
  int integer(int least, int most) { return least + static_cast<int>(bits() % (most - least + 1)); }

  // Each order of magnitude is as likely as any other.
  double scale(double low, double high) { return low * std::pow(high / low, uniform()); }
  int count(int least, int most) { return static_cast<int>(scale(least, most + 1)); }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(uniform(0, 2 * std::numbers::pi));
  }
  // A log-normal factor whose mean is 1.
  double factor(double sigma) { return sigma == 0 ? 1 : std::exp(sigma * normal() - sigma * sigma / 2); }

 private:
  uint64_t state_;
};

}  // namespace gpuleak::corpus
