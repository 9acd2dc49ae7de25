// Healthy programs' heaps creep, load and build, so host growth has more to prove than a GPU object's.
#include <algorithm>

#include "report/verdict/cause.h"

namespace gpuleak {
namespace {

constexpr double kSmallestLeak = 1 << 20, kSlowestLeak = 100.0 * (1 << 20) / 3600;
constexpr double kShortestLeak = 0.15;
constexpr double kSmallestNote = 4 << 20, kSmallestHighWater = 64 << 20;
// What builds up within one library call, or in a tool such as a compiler, is its result, unless it goes on this long.
constexpr double kLongestJob = 600;

// In steps where there are marks, so that idling after the last one does not count.
bool ended_early(const Cause& cause, Evidence& evidence) {
  const Timeline& timeline = evidence.host_paced.timeline();
  const auto first = timeline[cause.growth.first].steps, last = timeline[cause.growth.last].steps;
  if (last > first) return 3 * (last - first) < timeline.end().steps - first;
  return 3 * (cause.last_rise - cause.first_rise) < evidence.end_seconds() - cause.first_rise;
}

std::optional<Excuse> excuse_for(const Cause& cause, Evidence& evidence) {
  const uint64_t stack = evidence.sites[cause.site()].key.stack;
  const Provenance& provenance = evidence.stacks.origin(stack).provenance;
  const double lasted = cause.last_rise - cause.first_rise;
  const double grown =
      std::min(static_cast<double>(*cause.live.bytes), 1.5 * lasted * cause.rate.bytes_per_second.value_or(0));
  if (is_host_set_up(cause, evidence)) return Excuse::set_up;
  if (grown < kSmallestLeak || cause.rate.bytes_per_second < kSlowestLeak) return Excuse::creeping;
  const bool has_marks = evidence.sites.timeline().end().steps > 0;
  if (lasted < kLongestJob && !has_marks &&
      (provenance.is_foreign || !may_be_called_repeatedly(evidence.stacks.frames(stack))))
    return Excuse::one_job;
  return std::nullopt;
}

}  // namespace

bool is_host_set_up(const Cause& cause, Evidence& evidence) {
  return evidence.origin(cause.site()).provenance.at_import || cause.last_rise - cause.first_rise < kShortestLeak ||
         ended_early(cause, evidence);
}

void weigh_host_causes(std::vector<Cause>& causes, Evidence& evidence) {
  for (Cause& cause : causes) {
    if (cause.domain != "host") continue;
    if (cause.growth.trend == Trend::undecided) cause.growth.trend = Trend::flat;
    if (cause.kind == Kind::high_water && cause.live.bytes < kSmallestHighWater) cause.kind = Kind::bounded;
    if (severity_of(cause) == Severity::error && (cause.excuse = excuse_for(cause, evidence)))
      cause.kind = cause.excuse == Excuse::set_up ? Kind::bounded : Kind::unmatched;
  }
  std::erase_if(causes, [&evidence](const Cause& cause) {
    if (cause.domain != "host" || severity_of(cause) == Severity::error) return false;
    return evidence.origin(cause.site()).provenance.at_import ||
           (cause.excuse != Excuse::creeping && cause.live.bytes < kSmallestNote);
  });
}

}  // namespace gpuleak
