#include <cstdio>

#include "report/cli/commands.h"
#include "report/cli/reporting.h"
#include "report/cli/terminal.h"
#include "report/model/shareable.h"
#include "report/model/words.h"
#include "report/policy/comparison.h"
#include "report/render/phrases.h"
#include "report/render/screen.h"

namespace gpuleak {
namespace {

int diff(const std::string& old_path, const std::string& new_path) {
  constexpr std::pair<const char*, Ink> kLooks[] = {
      {"new", Ink::red},  {"faster", Ink::red},  {"slower", Ink::green},  {"moved", Ink::dim},
      {"same", Ink::dim}, {"fixed", Ink::green}, {"unknown", Ink::yellow}};
  const Report before = masked(load_report(old_path)), after = masked(load_report(new_path));
  const TextStyle style = style_for(stdout, false);
  Screen screen(style.colour, style.width);
  std::set<std::pair<std::string, Change>> shown;
  bool is_worse = false;
  std::optional<std::string> doubt = why_unproven(after);
  for (const Comparison& one : compare_leaks(before, after)) {
    const Finding& finding = one.after != nullptr ? *one.after : *one.before;
    if (!shown.emplace(finding.id, one.change).second) continue;
    const auto& [word, ink] = kLooks[static_cast<size_t>(one.change)];
    const bool has_ratio = one.change == Change::faster || one.change == Change::slower;
    screen.unwrapped_line(
        fmt::format("{:8}", word), ink,
        fmt::format("{} {}{}", finding.id, brief_text(finding),
                    has_ratio ? fmt::format(", {} times as much {}", number_text(one.ratio), one.basis)
                    : one.change == Change::moved ? ", was " + culprit_text(one.before->culprit.value_or(Culprit{}))
                                                  : ""));
    is_worse = is_worse || one.change == Change::added || one.change == Change::faster;
    if (!doubt && one.pile != nullptr) doubt = "its line still piles up: " + one.pile->summary;
    if (!doubt && one.change == Change::unknown) doubt = fmt::format("no {} activity was seen.", finding.domain);
  }
  if (shown.empty()) screen.line("", Ink::plain, "Neither has a leak.");
  if (doubt) screen.line("NEW is inconclusive: ", Ink::yellow, *doubt);
  std::fputs(screen.text().c_str(), stdout);
  return is_worse ? kLeakStatus : doubt ? kInconclusiveStatus : 0;
}

}  // namespace

void add_diff_command(CLI::App& app, int& status) {
  const auto paths = std::make_shared<std::pair<std::string, std::string>>();
  CLI::App& command =
      *app.add_subcommand("diff", "List the new, fixed, moved, faster and slower leaks between two runs");
  command.add_option("old", paths->first, "A JSON report or a trace folder")->required();
  command.add_option("new", paths->second, "The same, of the later run")->required();
  command.callback([paths, &status] { status = diff(paths->first, paths->second); });
}

}  // namespace gpuleak
