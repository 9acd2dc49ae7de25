#include "report/findings/pool_wording.h"

#include "report/findings/reasons.h"
#include "report/model/words.h"
#include "report/symbols/frameworks.h"

namespace gpuleak {
namespace {

const Framework& framework_of(const Label& label) {
  const Framework* known = label.domain == "torch" ? &kPyTorch : find_framework(label.pool);
  return known != nullptr ? *known : kUsersPool;
}

}  // namespace

std::string advice_on_blocks(const Label& label) {
  const Framework& framework = framework_of(label);
  if (&framework == &kUsersPool) return std::string(framework.on_leak);
  return fmt::format("Something keeps these {}. {}", framework.things, framework.on_leak);
}

void describe_segments(Finding& finding, const Cause& cause) {
  const Framework& framework = framework_of(cause.label);
  const std::string pool = &framework == &kUsersPool ? fmt::format("The pool \"{}\"", cause.label.pool)
                                                     : fmt::format("{}'s cache", framework.name);
  finding.summary =
      fmt::format("{} {} {}; live {} peaked at {}.", pool, cause.kind == Kind::unmatched ? "holds" : "grew by",
                  size_text(finding.live.bytes.value_or(0)), framework.things, size_text(cause.block_peak));
  finding.evidence = cause.kind == Kind::fragmentation
                         ? fmt::format("{} The {} do not grow.", finding.evidence, framework.things)
                         : "Nothing in it leaks. The line is whichever needed the most room.";
  const bool is_note = finding.severity == Severity::note;
  switch (is_note ? Waste::none : cause.waste) {
    case Waste::rising_sizes:
      finding.evidence += " Sizes keep rising, so no cached block fits the next.";
      finding.advice =
          fmt::format("Not a leak. Run the largest batch first, or pad to a few sizes.{}",
                      &framework == &kPyTorch ? " Or set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True." : "");
      return;
    case Waste::split_by_stream:
      finding.evidence += " It took new segments while free ones of that size lay unused.";
      finding.advice = &framework == &kUsersPool
                           ? framework.on_holes
                           : "A freed block is cached for the stream that it was made on. Keep one stream and reuse "
                             "it, instead of making a new one for each step.";
      return;
    case Waste::holes:
      finding.evidence += " Its free room lies in holes between blocks that last.";
      finding.advice = framework.on_holes;
      return;
    case Waste::none:
      finding.advice =
          is_note
              ? fmt::format("Nothing: it is reused.{}{}", framework.to_give_back.empty() ? "" : " ",
                            framework.to_give_back)
              : "Not a leak, but a larger batch will take more. Bucket or cap batch sizes, or run the largest first.";
  }
}

}  // namespace gpuleak
