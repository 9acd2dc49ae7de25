#include "interpose/host/sampler.h"

#include <pthread.h>

#include <atomic>
#include <cmath>
#include <utility>

#include "runtime/meters/host_meter.h"
#include "runtime/process/identity.h"
#include "runtime/record/recorder.h"
#include "runtime/record/this_thread.h"

namespace gpuleak {

constinit thread_local Countdowns countdowns{};
std::array<std::atomic<uint8_t>, kBuckets> bucket_owners;

namespace {

constexpr int kDensestLevel = 12, kFirstLevel = 15, kThinnestLevel = 26;
constexpr int32_t kMostCallsPerReview = 64;
constexpr int64_t kReviewGap = 20'000'000;

// A bucket may be sampled once a gap, and may save up a few samples for a burst.
constexpr int64_t kShortestGap = 2'000'000, kLongestGap = 256'000'000, kSavedSamples = 32;
constexpr int64_t kGapsPerFreedSample = 7;
constexpr int64_t kLargeSamplesPerGap = 32;
// Sampling may take this share of the time, and may save up a little of it. The lowest level thins rare buckets too, so
// it is the last thing to rise and the first to fall.
constexpr int64_t kTimePerBudget = 100, kSavedTime = 2'000'000;
// Hot buckets get this long to thin themselves before the lowest level rises, and again before each further rise.
constexpr int64_t kTimeToThin = 50'000'000;
constexpr size_t kManyLiveSamples = 8192;

// Threads race on all of this, which can only make a rate less apt: each sample is weighted by its own countdown.
struct Bucket {
  std::atomic<int64_t> paid_until;
  std::atomic<int8_t> level;  // 0 for the lowest that is allowed
};
std::array<Bucket, kBuckets> buckets;
std::atomic<int64_t> gap{kShortestGap}, budget_paid_until, last_sample, last_thinned;
std::atomic<int> lowest_level{kFirstLevel}, lowest_for_memory{kDensestLevel};
std::atomic<bool> sampled_any, environment_was_ready;

// A worker must not inherit the thin rate of its parent's imports, nor draw the same numbers as its siblings.
[[gnu::constructor]] void start_afresh_in_children() {
  pthread_atfork(nullptr, nullptr, [] {
    countdowns = {};
    for (Bucket& bucket : buckets) bucket.paid_until = bucket.level = 0;
    for (auto& owner : bucket_owners) owner = 0;
    gap = kShortestGap;
    budget_paid_until = 0;
    lowest_level = kFirstLevel;
    lowest_for_memory = kDensestLevel;
  });
}

int level_of(const Bucket& bucket) {
  return std::max<int>(bucket.level.load(std::memory_order_relaxed), lowest_level.load(std::memory_order_relaxed));
}

int64_t price_of(Sample sample) { return sample.is_large ? gap / kLargeSamplesPerGap : gap.load(); }

void redraw(size_t bucket) {
  if (countdowns.random == 0)
    countdowns.random = mix(clock_ns(CLOCK_MONOTONIC), reinterpret_cast<uintptr_t>(&countdowns));
  const double uniform = static_cast<double>((mix(0, ++countdowns.random) >> 33) + 1) * 0x1p-31;
  const int level = countdowns.level[bucket] = level_of(buckets[bucket]);
  countdowns.bytes[bucket] = static_cast<int32_t>(-std::log(uniform) * (1 << level));
}

bool has_time_to_spare(int64_t now) {
  return budget_paid_until != 0 && budget_paid_until < now - kSavedTime * kTimePerBudget / 2;
}

// After a costly phase, such as an import, samples may be too rare to bring the rate back by themselves.
void recover(int64_t now) {
  if (budget_paid_until == 0 || (!has_time_to_spare(now) && now - last_sample < kReviewGap)) return;
  const bool is_rested = budget_paid_until < now - kSavedTime * kTimePerBudget;
  if (is_rested || lowest_level <= kFirstLevel) gap = is_rested ? kShortestGap : std::max(gap / 2, kShortestGap);
  if (const int lowest = lowest_level; lowest > kFirstLevel)
    lowest_level = std::max({is_rested ? 0 : lowest - 2, kFirstLevel, lowest_for_memory.load()});
}

// A bucket that was hot and has cooled would wait long for its next sample. Redrawing adds no bias, since the
// distribution has no memory.
void review() {
  const auto now = static_cast<int64_t>(clock_ns(CLOCK_MONOTONIC_COARSE));
  // A thread that seldom allocates must look at the clock in fewer calls.
  const bool is_due = now >= static_cast<int64_t>(countdowns.next_review);
  countdowns.calls_per_review = is_due ? 0 : std::min(2 * countdowns.calls_per_review + 1, kMostCallsPerReview);
  countdowns.calls = std::min(countdowns.calls, countdowns.calls_per_review);
  if (!is_due) return;
  if (std::exchange(countdowns.next_review, now + kReviewGap) == 0) return;
  recover(now);
  for (size_t index = 0; index < kBuckets; ++index) {
    Bucket& bucket = buckets[index];
    const int64_t unused = (now - bucket.paid_until) / gap;
    if (bucket.level != 0 && unused > kSavedSamples) {
      bucket.level =
          static_cast<int8_t>(std::max<int>(0, bucket.level - std::bit_width<uint64_t>(unused / kSavedSamples)));
      bucket.paid_until = now - kSavedSamples / 2 * gap;
      if (bucket.level <= lowest_level) bucket_owners[index] = 0;
    }
    if (countdowns.level[index] > level_of(bucket)) redraw(index);
  }
  read_host_meters_if_due();
}

}  // namespace

uint64_t draw_weight(size_t size, size_t bucket) {
  // The loader allocates before libc has the environment, and so before the settings can be read.
  if (!environment_was_ready.load(std::memory_order_relaxed) && !(environment_was_ready = environ != nullptr)) {
    countdowns.bytes[bucket] = 0;
    return 0;
  }
  if (!recording_settings().host || !is_recording()) {
    countdowns.bytes[bucket] = countdowns.calls = INT32_MAX;
    return 0;
  }
  if (countdowns.level[bucket] == 0) {
    redraw(bucket);
    countdowns.bytes[bucket] -= counted_size(size);
  }
  uint64_t weight = 0;
  if (countdowns.bytes[bucket] < 0) {
    const auto bytes = static_cast<double>(size);
    weight = static_cast<uint64_t>(bytes / -std::expm1(-bytes / (1 << countdowns.level[bucket])));
    redraw(bucket);
  }
  if (countdowns.calls < 0) countdowns.calls = kMostCallsPerReview;
  // What a driver allocates inside a hooked call belongs to that call's object.
  if (this_thread.busy) return 0;
  const OwnWork own_work;
  review();
  // The very first block is always taken, so that a program that allocates at all shows as seen.
  return sampled_any.load(std::memory_order_relaxed) || sampled_any.exchange(true) ? weight : size;
}

void account_for_sample(Sample sample, uint64_t began_ns, size_t live_samples) {
  const auto now = static_cast<int64_t>(clock_ns(CLOCK_MONOTONIC));
  int64_t budget = std::max(budget_paid_until.load(), now - kSavedTime * kTimePerBudget);
  budget += std::min<int64_t>(now - static_cast<int64_t>(began_ns), kSavedTime / 8) * kTimePerBudget;
  int lowest = lowest_level;
  if (budget > now) {
    const bool all_must_thin = gap == kLongestGap && now - last_thinned >= kTimeToThin;
    if (all_must_thin || gap < kLongestGap) last_thinned = now;
    gap = std::min(gap * 2, kLongestGap);
    lowest = all_must_thin ? lowest + 1 : std::max(lowest, kFirstLevel);
    budget = now - kSavedTime * kTimePerBudget / 8;
  } else if (has_time_to_spare(now)) {
    if (lowest <= kFirstLevel) gap = std::max(gap / 2, kShortestGap);
    --lowest;
  }
  budget_paid_until = budget;
  last_sample = now;
  const int for_memory = kDensestLevel + 2 * static_cast<int>(std::bit_width(live_samples / kManyLiveSamples));
  lowest_for_memory = std::min(for_memory, kThinnestLevel);
  lowest_level = std::clamp(lowest, lowest_for_memory.load(), kThinnestLevel);

  const BucketChoice choice = sample.bucket;
  Bucket& bucket = buckets[choice.index];
  const int64_t price = price_of(sample);
  int64_t paid = std::max(bucket.paid_until.load(), now - kSavedSamples * gap) + price;
  if (paid > now) {
    bucket.level = static_cast<int8_t>(std::min(level_of(bucket) + 1, kThinnestLevel));
    paid = now - 2 * price * kGapsPerFreedSample;
    if (bucket_owners[choice.index] == 0) bucket_owners[choice.index] = choice.tag;
    redraw(choice.index);
  }
  bucket.paid_until = paid;
}

void account_for_freed_sample(Sample sample) {
  const auto now = static_cast<int64_t>(clock_ns(CLOCK_MONOTONIC_COARSE));
  std::atomic<int64_t>& paid = buckets[sample.bucket.index].paid_until;
  paid = std::min(std::max(paid.load(), now - kSavedSamples * gap) + kGapsPerFreedSample * price_of(sample), now);
}

}  // namespace gpuleak
