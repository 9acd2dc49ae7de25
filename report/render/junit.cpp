// JUnit XML. It has a failure or an error exactly when the exit status is not 0; what the gate let through is skipped.
#include <pugixml.hpp>
#include <sstream>

#include "report/model/ending.h"
#include "report/model/words.h"
#include "report/render/forms.h"
#include "report/render/phrases.h"

namespace gpuleak {
namespace {

std::string details(const Finding& finding) {
  std::vector<std::string> lines{finding.summary, finding.evidence, finding.advice};
  for (const auto& [label, row] : holder_rows(finding)) lines.push_back(fmt::format("{} {}", label, row));
  for (const Frame& frame : finding.stack) lines.push_back("  " + frame_text(frame));
  for (std::string& line : lines) line = printable(line);
  return join(lines, "\n") + '\n';
}

void set(pugi::xml_node node, const char* name, std::string_view text) {
  node.append_attribute(name) = printable(text).c_str();
}

pugi::xml_node add_case(pugi::xml_node suite, const std::string& group, const std::string& name) {
  pugi::xml_node test = suite.append_child("testcase");
  set(test, "classname", group);
  set(test, "name", name);
  return test;
}

void add_outcome(pugi::xml_node test, const char* outcome, const std::string& message, const std::string& text = "") {
  pugi::xml_node node = test.append_child(outcome);
  set(node, "message", message);
  if (!text.empty()) node.text() = text.c_str();
}

}  // namespace

std::string to_junit(const Report& report) {
  const Gate& gate = report.gate;
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");

  pugi::xml_node judged = add_case(suite, "gpuleak", "the run could be judged");
  if (report.verdict == Verdict::inconclusive && !report.gaps.empty())
    add_outcome(judged, gate.fail_on.contains("inconclusive") ? "error" : "skipped", report.gaps[0].cause,
                printable(report.gaps[0].remedy));
  judged.append_child("system-out").text() = printable(headline(report)).c_str();
  if (const int status = report.command_status.value_or(0); status != 0)
    add_outcome(add_case(suite, "gpuleak", "the command succeeded"), gate.status == status ? "error" : "skipped",
                unusual_endings(report)[0].text);

  for (const Finding* finding : distinct_findings(report)) {
    const bool fails = gate.fails_on(*finding);
    if (finding->severity == Severity::note && !fails) continue;
    pugi::xml_node test =
        add_case(suite, "gpuleak." + name_of(finding->kind), fmt::format("{} [{}]", title(*finding), finding->id));
    if (fails || finding->severity == Severity::error) {
      add_outcome(test, fails ? "failure" : "skipped", brief_text(*finding), details(*finding));
    } else {
      test.append_child("system-out").text() = details(*finding).c_str();
    }
  }

  set(suite, "name", "gpuleak");
  for (const auto& [name, path] : {std::pair{"tests", "testcase"},
                                   {"failures", "testcase/failure"},
                                   {"errors", "testcase/error"},
                                   {"skipped", "testcase/skipped"}})
    suite.append_attribute(name) = suite.select_nodes(path).size();
  set(suite, "time", fmt::format("{:.3f}", report.seconds));
  std::ostringstream text;
  document.save(text, " ");
  return text.str();
}

}  // namespace gpuleak
