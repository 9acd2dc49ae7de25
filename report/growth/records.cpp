// A pool or buffer that steps up whenever a request sets a record.
#include <set>

#include "report/growth/trend.h"

namespace gpuleak {
namespace {

constexpr const Parameters& kP = kParameters;

// The buffer that a new one replaces may be freed in the next slot.
uint64_t held_after(const Series& bytes, size_t slot) {
  double held = bytes[slot].last > bytes[slot].low ? bytes[slot].last : bytes[slot].high;
  if (slot + 1 < bytes.size() && bytes[slot + 1].acquires == 0 &&
      bytes[slot + 1].last >= static_cast<double>(bytes[slot].request))
    held = std::min(held, bytes[slot + 1].last);
  return static_cast<uint64_t>(held);
}

}  // namespace

std::vector<RecordStep> record_steps(const Series& bytes, const Course& course) {
  std::vector<RecordStep> steps;
  std::set<uint64_t> sizes;
  double peak = 0, kept_for = 0;
  uint64_t record = 0, acquires = 0;
  size_t at_records = 0;
  for (size_t slot = 0; slot <= course.last; ++slot) {
    const Sample& sample = bytes[slot];
    // Small blocks beside one large table are no steps of it.
    if (sample.high > peak && static_cast<double>(sample.request * kP.spans) > peak) {
      steps.push_back({slot, sample.request, held_after(bytes, slot)});
      sizes.insert(sample.request);
      at_records += sample.request > record ? 1 : 0;
    }
    peak = std::max(peak, sample.high);
    record = std::max(record, sample.request);
    acquires += sample.acquires;
    // A temporary sets records too, but is not kept.
    if (!steps.empty() && (sample.acquires == 0 ? sample.high : sample.last) >= kP.load_keeps * peak)
      kept_for += course.axis->over(slot, slot);
  }
  // n random requests set about ln n records.
  const auto count = static_cast<double>(steps.size());
  if (count < kP.fewest_rises || 2 * count > kP.spans) return {};
  const auto share_before = [&](const RecordStep& step) {
    return course.axis->over(steps[0].slot + 1, step.slot) /
           std::max(1.0, course.axis->over(steps[0].slot + 1, course.last));
  };
  const bool by_records = static_cast<double>(at_records) >= kP.pace * count ||
                          (sizes.size() == steps.size() && count >= 2 * kP.fewest_rises - 1);
  const bool ever_rarer =
      share_before(steps[(steps.size() - 1) / 2]) <= kP.load_keeps || (at_records == steps.size() && count < kP.enough);
  const bool only_when_needed = static_cast<double>(acquires) <= kP.fewest_rises * (count + 1);
  const bool beyond_set_up = share_before(steps.back()) * kP.spans >= 1;
  const bool is_kept = kept_for >= kP.pace * course.axis->over(steps[0].slot, course.last);
  return by_records && ever_rarer && only_when_needed && beyond_set_up && is_kept ? steps : std::vector<RecordStep>();
}

}  // namespace gpuleak
