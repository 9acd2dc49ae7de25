#include "report/policy/suppressions.h"

#include <algorithm>

#include "report/model/words.h"

namespace gpuleak {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

bool matches_finding(const std::string& pattern, const Finding& finding) {
  const auto is_match = [&pattern](const std::optional<std::string>& text) {
    return text && matches_pattern(pattern, *text);
  };
  return std::ranges::any_of(finding.stack,
                             [&](const Frame& frame) {
                               return is_match(frame.function) || is_match(frame.file) || is_match(frame.module);
                             }) ||
         (finding.culprit && (is_match(finding.culprit->function) || is_match(finding.culprit->file)));
}

}  // namespace

std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& name) {
  if (text.find('\0') != text.npos) throw UserError("{} is not UTF-8 text; if it is UTF-16, save it as UTF-8", name);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<Suppression> suppressions;
  for (int number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trimmed(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
    if (line.empty() || line.starts_with('#')) continue;
    const size_t colon = line.find(':');
    const std::string_view pattern = colon == line.npos ? "" : trimmed(line.substr(colon + 1));
    if (lower_case(trimmed(line.substr(0, colon))) != "leak" || pattern.empty())
      throw UserError("{}:{}: expected leak:PATTERN, but found \"{}\"", name, number, line.substr(0, 80));
    suppressions.push_back({std::string(pattern), number});
  }
  return suppressions;
}

bool matches_pattern(std::string_view pattern, std::string_view text) {
  bool at_start = pattern.starts_with('^');
  pattern.remove_prefix(at_start ? 1 : 0);
  const bool at_end = pattern.ends_with('$');
  pattern.remove_suffix(at_end ? 1 : 0);
  for (;; at_start = false) {
    const size_t star = pattern.find('*');
    const std::string_view piece = pattern.substr(0, star);
    if (star == pattern.npos && at_end) return at_start ? text == piece : text.ends_with(piece);
    const size_t found = text.find(piece);
    if (found == text.npos || (at_start && found != 0)) return false;
    if (star == pattern.npos) return true;
    text.remove_prefix(found + piece.size());
    pattern.remove_prefix(star + 1);
  }
}

void suppress(Report& report, std::vector<Suppression> suppressions) {
  std::erase_if(report.findings, [&suppressions](const Finding& finding) {
    const auto used = std::ranges::find_if(
        suppressions, [&](const Suppression& one) { return matches_finding(one.pattern, finding); });
    if (finding.severity == Severity::note || used == suppressions.end()) return false;
    ++used->findings;
    used->bytes += finding.live.bytes.value_or(0);
    return true;
  });
  report.suppressions.insert(report.suppressions.end(), suppressions.begin(), suppressions.end());
}

}  // namespace gpuleak
