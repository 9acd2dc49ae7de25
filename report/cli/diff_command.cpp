#include "report/cli/commands.h"
#include "report/cli/reporting.h"
#include "report/cli/terminal.h"
#include "report/model/words.h"
#include "report/policy/comparison.h"
#include "report/render/phrases.h"
#include "report/render/screen.h"

namespace gpuleak {
namespace {

int diff(const std::string& old_path, const std::string& new_path) {
  constexpr std::pair<const char*, Ink> kLooks[] = {
      {"new", Ink::red}, {"faster", Ink::red}, {"slower", Ink::green}, {"same", Ink::dim}, {"fixed", Ink::green}};
  const Report before = load_report(old_path), after = load_report(new_path);
  const TextStyle style = style_for(stdout, false);
  Screen screen(style.colour, style.width);
  std::set<std::pair<std::string, Change>> shown;
  bool is_worse = false;
  for (const Comparison& one : compare_leaks(before, after)) {
    const Finding& finding = one.after != nullptr ? *one.after : *one.before;
    if (!shown.emplace(finding.id, one.change).second) continue;
    const auto& [word, ink] = kLooks[static_cast<size_t>(one.change)];
    const bool has_ratio = one.change == Change::faster || one.change == Change::slower;
    screen.unwrapped_line(fmt::format("{:8}", word), ink,
                          fmt::format("{} {}{}", finding.id, brief_text(finding),
                                      has_ratio ? fmt::format(", {} times as much {}", number_text(one.ratio),
                                                              one.per_step ? "per step" : "over the run")
                                                : ""));
    is_worse = is_worse || one.change == Change::added || one.change == Change::faster;
  }
  if (shown.empty()) screen.line("", Ink::plain, "Neither has a leak.");
  // A leak that a blind run did not find has not been fixed.
  if (!after.gaps.empty()) screen.line("NEW is inconclusive: ", Ink::yellow, after.gaps[0].cause);
  std::fputs(screen.text().c_str(), stdout);
  return is_worse ? kLeakStatus : after.gaps.empty() ? 0 : kInconclusiveStatus;
}

}  // namespace

void add_diff_command(CLI::App& app, int& status) {
  const auto paths = std::make_shared<std::pair<std::string, std::string>>();
  CLI::App& command = *app.add_subcommand("diff", "List the new, fixed, faster and slower leaks between two runs");
  command.add_option("old", paths->first, "A JSON report or a trace folder")->required();
  command.add_option("new", paths->second, "The same, of the later run")->required();
  command.callback([paths, &status] { status = diff(paths->first, paths->second); });
}

}  // namespace gpuleak
