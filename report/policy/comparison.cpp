#include "report/policy/comparison.h"

#include <algorithm>
#include <set>

#include "report/model/words.h"

namespace gpuleak {
namespace {

constexpr double kTolerance = 1.25;

bool is_leak(const Finding& finding) { return finding.severity == Severity::error || finding.excused_by; }

Comparison compare(const Finding& before, const Finding& after) {
  const bool by_bytes = (before.live.bytes.value_or(0) != 0 || after.live.bytes.value_or(0) != 0) &&
                        before.live.bytes && after.live.bytes;
  const auto each_step = by_bytes ? &Rate::bytes_per_step : &Rate::objects_per_step;
  const bool per_step = before.rate.*each_step && after.rate.*each_step;
  const auto size = [&](const Finding& finding) {
    return per_step ? (finding.rate.*each_step).value_or(0)
                    : static_cast<double>((by_bytes ? finding.live.bytes : finding.live.objects).value_or(0));
  };
  const double ratio = size(before) == size(after) ? 1 : size(after) / std::max(size(before), 1e-9);
  return {ratio > kTolerance       ? Change::faster
          : ratio < 1 / kTolerance ? Change::slower
                                   : Change::same,
          &before, &after, ratio, per_step};
}

// Leaks in one function are numbered by line, so a new one can take an old one's id. The line's text tells them apart.
bool has_same_line(const Finding& one, const Finding& other) {
  return one.culprit && other.culprit && one.culprit->source && one.culprit->source == other.culprit->source &&
         one.culprit->function == other.culprit->function && one.kind == other.kind && one.resource == other.resource;
}

}  // namespace

std::vector<Comparison> compare_leaks(const Report& before, const Report& after) {
  std::map<std::string, const Finding*> worst;
  for (const Finding& finding : before.findings)
    if (is_leak(finding) && (!worst.contains(finding.id) || compare(*worst[finding.id], finding).ratio > 1))
      worst[finding.id] = &finding;

  std::map<std::string, std::string> old_ids;
  std::set<std::string> taken;
  const auto pair_up = [&](auto are_one) {
    for (const Finding& finding : after.findings)
      for (const auto& [id, old] : worst)
        if (is_leak(finding) && !old_ids.contains(finding.id) && are_one(*old, finding) && taken.insert(id).second)
          old_ids[finding.id] = id;
  };
  pair_up([](const Finding& old, const Finding& now) { return old.id == now.id && has_same_line(old, now); });
  pair_up([](const Finding& old, const Finding& now) {
    return has_same_line(old, now) &&
           base_name(old.culprit->file.value_or("")) == base_name(now.culprit->file.value_or(""));
  });
  pair_up([](const Finding& old, const Finding& now) { return old.id == now.id; });

  std::vector<Comparison> comparisons;
  for (const Finding& finding : after.findings)
    if (is_leak(finding))
      comparisons.push_back(old_ids.contains(finding.id) ? compare(*worst[old_ids[finding.id]], finding)
                                                         : Comparison{Change::added, nullptr, &finding});
  for (const auto& [id, old] : worst)
    if (!taken.contains(id)) comparisons.push_back({Change::fixed, old, nullptr});
  std::ranges::stable_sort(comparisons, {}, &Comparison::change);
  return comparisons;
}

}  // namespace gpuleak
