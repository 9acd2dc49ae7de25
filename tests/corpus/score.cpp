#include "tests/corpus/score.h"

#include <algorithm>

#include "report/findings/figures.h"
#include "report/findings/reasons.h"
#include "report/model/words.h"

namespace gpuleak::corpus {
namespace {

constexpr double kTolerance = 0.15, kSampledTolerance = 0.35;

bool blames_rightly(const Cause& cause, const Truth& truth, Profile& profile) {
  if (truth.objects == 0) return cause.kind == Kind::unexplained && cause.device == 0;
  const auto& culprit = profile.stacks.culprit(profile.sites[cause.site()].key.stack);
  return cause.kind == Kind::leak && culprit && culprit->line == kSuspect.line;
}

void check_figures(Score& score, const Cause& cause, const Program& program, const Profile& profile) {
  const Truth& truth = program.truth;
  const auto is_close = [&truth](double reported, double expected) {
    return std::abs(reported - expected) <= (truth.is_sampled ? kSampledTolerance : kTolerance) * expected;
  };
  score.live_is_right = truth.bytes != 0 ? is_close(static_cast<double>(cause.live.bytes.value_or(0)), truth.bytes)
                                         : is_close(static_cast<double>(cause.live.objects.value_or(0)), truth.objects);
  if (!program.setting.marks || truth.leaked == 0 || truth.first_step < 0) return;
  const double steps = truth.steps_leaking != 0 ? truth.steps_leaking : truth.last_step - truth.first_step + 1;
  score.rate_is_right = is_close(rate_of(cause, profile).bytes_per_step.value_or(0), truth.leaked / steps);
}

}  // namespace

Score score(const Family& family, uint64_t seed) {
  Trace trace;
  Program program(trace, hash_bytes(family.name.data(), family.name.size(), seed));
  family.write(program);
  program.finish();

  Symbols symbols;
  Profile profile(trace, symbols);
  std::vector<Cause> causes = find_causes(profile);

  Score score{.setting = text_of(program.setting)};
  score.undecided = std::ranges::any_of(causes, [](const Cause& any) { return any.reason == Reason::too_short; });
  for (const Cause& cause : causes)
    if (const int line = profile.stacks.place(cause.line).line.value_or(0);
        cause.is_metered || line == kSuspect.line || is_error(cause) || cause.reason == Reason::too_short)
      score.setting +=
          fmt::format(" | line {}: {}, {} rises{}{} in slots {}-{} of {}-{}", line, name_of(cause.reason),
                      cause.trend.rises, cause.trend.of_peaks ? " of peaks" : "", cause.trend.is_even ? ", even" : "",
                      cause.trend.first, cause.trend.last, cause.loop.course.first, cause.loop.course.last);
  std::erase_if(causes, [](const Cause& cause) { return severity_of(cause) != Severity::error; });
  score.called_leak = !causes.empty();
  score.found = causes.size() == 1 && blames_rightly(causes[0], program.truth, profile);
  if (score.found) check_figures(score, causes[0], program, profile);
  return score;
}

}  // namespace gpuleak::corpus
