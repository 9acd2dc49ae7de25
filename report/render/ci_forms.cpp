// The forms that are a line for each stack or finding.
#include <algorithm>

#include "report/model/ending.h"
#include "report/model/words.h"
#include "report/render/forms.h"
#include "report/render/phrases.h"

namespace gpuleak {

std::string to_folded(const Report& report) {
  std::string text;
  for (const auto& [frames, weight] : growing_stacks(report)) {
    std::vector<std::string> names;
    for (const std::string& frame : frames) names.push_back(escaped(frame, {{";", ":"}}));
    text += fmt::format("{} {}\n", join(names, ";"), weight);
  }
  // The form has no comments, but a stack of no weight is not drawn.
  for (const Ending& ending : unusual_endings(report))
    text += fmt::format("[{}] 0\n", escaped(ending.text, {{";", ":"}}));
  return text;
}

std::string to_github_annotations(const Report& report, const std::string& workspace) {
  const auto message = [](const std::string& text) { return escaped(text, {{"%", "%25"}}); };
  const auto property = [](const std::string& text) {
    return escaped(text, {{"%", "%25"}, {":", "%3A"}, {",", "%2C"}});
  };
  std::string text;
  for (const Finding* finding : distinct_findings(report)) {
    if (finding->severity == Severity::note && !report.gate.fails_on(*finding)) continue;
    const Culprit culprit = finding->culprit.value_or(Culprit{});
    std::string file = culprit.file.value_or("");
    if (!workspace.empty() && file.starts_with(workspace + "/")) file.erase(0, workspace.size() + 1);
    const std::string place = culprit.line ? fmt::format("file={},line={},", property(file), *culprit.line) : "";
    text += fmt::format("::{} {}title={}::{}%0A{}\n", report.gate.fails_on(*finding) ? "error" : "warning", place,
                        property(fmt::format("gpuleak {} of {}", name_of(finding->kind), title(*finding))),
                        message(finding->summary), message(finding->advice));
  }
  if (report.verdict == Verdict::inconclusive && !report.gaps.empty())
    text += fmt::format("::warning title=gpuleak is inconclusive::{}%0A{}\n", message(report.gaps[0].cause),
                        message(report.gaps[0].remedy));
  for (const Ending& ending : unusual_endings(report))
    text += fmt::format("::{} title=gpuleak::{}\n", ending.is_failure ? "warning" : "notice", message(ending.text));
  return text;
}

}  // namespace gpuleak
