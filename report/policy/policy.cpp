#include "report/policy/policy.h"

#include <algorithm>
#include <sstream>

#include "format/resource.h"
#include "report/model/words.h"
#include "report/policy/comparison.h"
#include "report/policy/suppressions.h"
#include "report/read/files.h"

namespace gpuleak {
namespace {

std::set<std::string> read_list(const char* option, const std::vector<std::string>& typed,
                                const std::vector<std::string>& known) {
  std::string text = join(typed, " ");
  for (char& letter : text)
    letter = letter == ',' ? ' ' : letter == '-' ? '_' : static_cast<char>(std::tolower(letter));
  std::set<std::string> words;
  std::istringstream stream(text);
  for (std::string word; stream >> word; words.insert(word))
    if (std::ranges::find(known, word) == known.end())
      throw UserError("{} does not know \"{}\"; choose from {}", option, word, join(known, ", "));
  if (words.empty()) throw UserError("{} needs at least one of {}", option, join(known, ", "));
  return words;
}

void excuse_known_leaks(Report& report, const Report& baseline) {
  for (const Comparison& one : compare_leaks(baseline, report)) {
    if (one.after == nullptr || one.before == nullptr) continue;
    Finding& finding = report.findings[one.after - report.findings.data()];
    if (one.newcomer != nullptr) {
      finding.summary +=
          fmt::format(" The baseline has this leak, but not its part from {}.", place_text(*one.newcomer->culprit));
    } else if (one.change == Change::faster) {
      finding.summary += fmt::format(" That is {} times the baseline's, {}.", number_text(one.ratio), one.basis);
    } else {
      finding.severity = Severity::warning;
      finding.excused_by = "baseline";
    }
  }
}

}  // namespace

void Policy::read_baseline(const std::string& path) { baseline_ = from_json_text(read_file(path), path); }
void Policy::read_suppressions(const std::string& path) { suppressions_ = parse_suppressions(read_file(path), path); }

void Policy::fail_on(const std::vector<std::string>& words) {
  std::vector<std::string> known{"none", "inconclusive"};
  for (int kind = 0; kind <= static_cast<int>(Kind::unmatched); ++kind)
    known.push_back(name_of(static_cast<Kind>(kind)));
  fail_on_ = read_list("--fail-on", words, known);
  if (fail_on_.contains("none") && fail_on_.size() > 1)
    throw UserError("--fail-on cannot have \"none\" beside other words");
}

void Policy::require(const std::vector<std::string>& words) {
  required_ = read_list("--require", words, {kDomainNames.begin(), kDomainNames.end()});
}

void Policy::apply(Report& report) const {
  if (budget_) budget_->take_creep(report);
  if (baseline_) excuse_known_leaks(report, *baseline_);
  if (budget_) budget_->apply(report);
  for (const std::string& domain : required_)
    if (!report.coverage[domain].seen)
      report.gaps.push_back({fmt::format("No {} activity was seen, and --require asks for it.", domain),
                             "Check that the job really ran that part, and did not fall back to the CPU."});
  std::ranges::stable_sort(report.findings, {}, [](const Finding& finding) {
    return std::tuple(finding.severity, ~finding.live.bytes.value_or(0), ~finding.live.objects.value_or(0));
  });
  const bool leaks = !report.findings.empty() && report.findings.front().severity == Severity::error;
  report.verdict = leaks ? Verdict::leak : report.gaps.empty() ? Verdict::clean : Verdict::inconclusive;
  Gate& gate = report.gate = {fail_on_};
  if (std::ranges::any_of(report.findings, [&gate](const Finding& finding) { return gate.fails_on(finding); })) {
    gate.status = kLeakStatus;
  } else if (report.verdict == Verdict::inconclusive && fail_on_.contains("inconclusive")) {
    gate.status = kInconclusiveStatus;
  }
}

}  // namespace gpuleak
