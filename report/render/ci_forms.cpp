// Forms that other programs read.
#include <algorithm>

#include "report/model/words.h"
#include "report/render/forms.h"
#include "report/render/phrases.h"

namespace gpuleak {
namespace {

using Replacements = std::initializer_list<std::pair<std::string_view, std::string_view>>;

std::string escaped(std::string_view raw, Replacements replacements) {
  std::string text = printable(raw);
  for (const auto& [from, to] : replacements)
    for (size_t at = 0; (at = text.find(from, at)) != text.npos; at += to.size()) text.replace(at, from.size(), to);
  return text;
}

// XML has no way to write U+FFFE or U+FFFF.
std::string xml(std::string_view text) {
  return escaped(
      text,
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"\xef\xbf\xbe", "?"}, {"\xef\xbf\xbf", "?"}});
}

std::string details(const Finding& finding) {
  std::string text = xml(finding.summary) + '\n' + xml(finding.evidence) + '\n' + xml(finding.advice) + '\n';
  for (const Frame& frame : finding.stack) text += "  " + xml(frame_text(frame)) + '\n';
  return text;
}

}  // namespace

std::string to_junit(const Report& report) {
  const bool is_inconclusive = report.verdict == Verdict::inconclusive;
  std::string cases = "<testcase classname=\"gpuleak\" name=\"the run could be judged\">";
  if (is_inconclusive && !report.gaps.empty())
    cases += fmt::format("<error message=\"{}\">{}</error>", xml(report.gaps[0].cause), xml(report.gaps[0].remedy));
  cases += "</testcase>\n";
  size_t tests = 1, failures = 0;
  for (const Finding* finding : distinct_findings(report)) {
    if (finding->severity == Severity::note) continue;
    const bool fails = finding->severity == Severity::error;
    ++tests;
    failures += fails ? 1 : 0;
    cases += fmt::format(
        "<testcase classname=\"gpuleak.{}\" name=\"{} [{}]\">{}</testcase>\n", name_of(finding->kind),
        xml(title(*finding)), xml(finding->id),
        fails ? fmt::format("<failure message=\"{}\">{}</failure>", xml(brief_text(*finding)), details(*finding))
              : fmt::format("<system-out>{}</system-out>", details(*finding)));
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"gpuleak\" tests=\"{}\" "
      "failures=\"{}\" errors=\"{}\" time=\"{:.3f}\">\n{}</testsuite>\n</testsuites>\n",
      tests, failures, is_inconclusive ? 1 : 0, report.seconds, cases);
}

std::string to_folded(const Report& report) {
  std::string text;
  for (const auto& [frames, weight] : growing_stacks(report)) {
    std::vector<std::string> names;
    for (const std::string& frame : frames) names.push_back(escaped(frame, {{";", ":"}}));
    text += fmt::format("{} {}\n", join(names, ";"), weight);
  }
  return text;
}

std::string to_github_annotations(const Report& report, const std::string& workspace) {
  const auto message = [](const std::string& text) { return escaped(text, {{"%", "%25"}}); };
  const auto property = [](const std::string& text) {
    return escaped(text, {{"%", "%25"}, {":", "%3A"}, {",", "%2C"}});
  };
  std::string text;
  for (const Finding* finding : distinct_findings(report)) {
    if (finding->severity == Severity::note) continue;
    const Culprit culprit = finding->culprit.value_or(Culprit{});
    std::string file = culprit.file.value_or("");
    if (!workspace.empty() && file.starts_with(workspace + "/")) file.erase(0, workspace.size() + 1);
    const std::string place = culprit.line ? fmt::format("file={},line={},", property(file), *culprit.line) : "";
    text += fmt::format("::{} {}title={}::{}%0A{}\n", name_of(finding->severity), place,
                        property(fmt::format("gpuleak {} of {}", name_of(finding->kind), title(*finding))),
                        message(finding->summary), message(finding->advice));
  }
  if (report.verdict == Verdict::inconclusive && !report.gaps.empty())
    text += fmt::format("::warning title=gpuleak is inconclusive::{}%0A{}\n", message(report.gaps[0].cause),
                        message(report.gaps[0].remedy));
  return text;
}

}  // namespace gpuleak
