#include "report/policy/budget.h"

#include "format/options.h"
#include "report/model/words.h"

namespace gpuleak {

Budget::Budget(const std::string& typed) {
  const size_t slash = typed.find('/');
  std::string unit = lower_case(slash == typed.npos ? "run" : typed.substr(slash + 1));
  std::erase(unit, ' ');
  const auto size = parse_size(std::string_view(typed).substr(0, slash));
  per_ = unit == "step" ? Per::step : unit == "hour" || unit == "h" ? Per::hour : Per::run;
  if (!size || (per_ == Per::run && unit != "run"))
    throw UserError("--budget takes SIZE, SIZE/step or SIZE/hour, such as 10MiB or 4KiB/step, not \"{}\"", typed);
  bytes_ = static_cast<double>(*size);
}

// Objects whose size is unknown can never be shown to fit.
std::optional<double> Budget::growth_of(const Finding& finding) const {
  if (finding.live.bytes.value_or(0) == 0) return std::nullopt;
  if (per_ == Per::step) return finding.rate.bytes_per_step;
  if (per_ == Per::run) return finding.grown_bytes.value_or(finding.live.bytes.value_or(0));
  return finding.rate.bytes_per_second ? std::optional(*finding.rate.bytes_per_second * 3600) : std::nullopt;
}

void Budget::take_creep(Report& report) const {
  for (Finding& finding : report.findings)
    if (finding.kind == Kind::creep && !finding.excused_by && growth_of(finding)) finding.severity = Severity::error;
}

void Budget::apply(Report& report) const {
  std::map<std::pair<std::string, int>, double> totals;
  bool lacks_marks = false;
  for (const Finding& finding : report.findings) {
    if (finding.severity != Severity::error) continue;
    totals[{finding.host, finding.pid}] += growth_of(finding).value_or(0);
    lacks_marks = lacks_marks || (per_ == Per::step && !finding.rate.bytes_per_step && !finding.rate.objects_per_step);
  }
  for (Finding& finding : report.findings) {
    if (finding.severity != Severity::error || !growth_of(finding) || totals[{finding.host, finding.pid}] > bytes_)
      continue;
    finding.severity = Severity::warning;
    finding.excused_by = "budget";
  }
  if (lacks_marks)
    report.remarks.emplace_back("A budget per step needs step marks: call gpuleak.step() or gpuleak_step().");
}

}  // namespace gpuleak
