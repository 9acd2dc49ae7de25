#include "report/render/phrases.h"

#include <algorithm>
#include <cmath>

#include "report/model/json_fields.h"
#include "report/model/shareable.h"
#include "report/model/words.h"

namespace gpuleak {
namespace {

bool saw_gpu(const Report& report) {
  return std::ranges::any_of(report.coverage, [](const auto& entry) {
    return entry.second.seen && entry.first != "host" && entry.first != "thread";
  });
}

std::string counted(const Report& report, Severity severity) {
  const auto count = std::ranges::count(distinct_findings(report), severity, &Finding::severity);
  return count == 0 ? "" : count_text(count, name_of(severity));
}

}  // namespace

std::string printable(std::string_view text) {
  const std::string valid = Json::parse(dump(text)).get<std::string>();
  std::string plain;
  for (size_t at = 0; at < valid.size(); ++at) {
    const auto letter = static_cast<unsigned char>(valid[at]);
    const bool is_c1_control = letter == 0xc2 && static_cast<unsigned char>(valid[at + 1]) < 0xa0;
    if (is_c1_control) ++at;
    const bool is_control = is_c1_control || (letter < 0x20 && letter != '\t') || letter == 0x7f;
    plain += is_control ? fmt::format("\\x{:02x}", static_cast<unsigned char>(valid[at]))
                        : std::string(1, letter == '\t' ? ' ' : valid[at]);
  }
  return plain;
}

std::string command_text(const std::vector<std::string>& command) {
  std::vector<std::string> words;
  for (const std::string& word : mask_secrets(command)) {
    const bool plain = !word.empty() && word.find_first_of(" \t\n'\"\\$`*?[]{}()<>|&;#!") == word.npos;
    std::string quoted = "'";
    for (const char letter : word) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    words.push_back(plain ? word : quoted + "'");
  }
  return join(words, " ");
}

std::string headline(const Report& report) {
  std::vector<std::string> parts;
  if (report.verdict == Verdict::leak && !report.findings.empty()) {
    const Finding& worst = report.findings.front();
    const char* cause = worst.kind == Kind::thread_migration ? " as a context moves to new threads"
                        : worst.kind == Kind::thread_growth  ? " as threads come and go"
                        : worst.kind == Kind::copy_on_write  ? " as inherited pages are copied"
                        : worst.kind == Kind::fragmentation  ? " through fragmentation"
                                                             : "";
    parts.push_back(fmt::format("{} grows by {}{}{}{}", title(worst), rate_text(worst), cause,
                                worst.culprit ? " at " + place_text(*worst.culprit) : "", where_text(worst)));
  } else if (report.verdict == Verdict::inconclusive) {
    parts.emplace_back("this run cannot be called clean");
  } else {
    const bool some_are_excused =
        std::ranges::any_of(report.findings, [](const Finding& finding) { return finding.excused_by.has_value(); }) ||
        std::ranges::any_of(report.suppressions, [](const Suppression& used) { return used.findings != 0; });
    parts.push_back(fmt::format("{}{}", some_are_excused ? "no leak beyond those allowed" : "no leak found",
                                saw_gpu(report) ? "" : ", but no GPU activity was seen"));
    if (const std::string warnings = counted(report, Severity::warning); !warnings.empty()) parts.push_back(warnings);
  }
  if (std::ranges::any_of(report.processes, [](const Process& process) { return !process.failed_allocations.empty(); }))
    parts.emplace_back("ran out of memory");
  if (std::ranges::count(report.processes, "oom_killed", &Process::state) != 0)
    parts.emplace_back("killed by the OOM killer");
  return join(parts, "; ");
}

std::string title(const Finding& finding) {
  std::string resource = finding.domain == "driver" ? "memory" : finding.resource;
  std::ranges::replace(resource, '_', ' ');
  return fmt::format("{}{}{}", finding.domain == resource ? "" : finding.domain + " ", resource,
                     finding.device ? fmt::format(" on device {}", *finding.device) : "");
}

std::string verdict_word(Verdict verdict) {
  std::string word = name_of(verdict);
  for (char& letter : word) letter = static_cast<char>(std::toupper(letter));
  return word;
}

std::string label_text(const Finding& finding) {
  return name_of(finding.kind) + (!finding.excused_by               ? ""
                                  : *finding.excused_by == "budget" ? " (within budget)"
                                                                    : " (in the baseline)");
}

std::string where_text(const Finding& finding) {
  return finding.peers.who.empty() ? "" : fmt::format(" ({})", finding.peers.who);
}

std::string culprit_text(const Culprit& culprit) {
  return (culprit.file ? fmt::format("{}:{} in ", *culprit.file, culprit.line.value_or(0)) : "") +
         short_function(culprit.function.value_or("?"));
}

std::string brief_text(const Finding& finding) {
  return fmt::format("{}{}: {}", title(finding), finding.culprit ? " at " + place_text(*finding.culprit) : "",
                     finding.severity == Severity::error || finding.excused_by ? fmt::format("+{}", rate_text(finding))
                                                                               : finding.summary);
}

std::string rate_text(const Finding& finding) {
  const Rate& rate = finding.rate;
  const bool by_bytes = rate.bytes_per_second.value_or(0) > 0;
  const auto amount = [by_bytes](double value) { return by_bytes ? size_text(value) : number_text(value); };
  const auto &each_second = by_bytes ? rate.bytes_per_second : rate.objects_per_second,
             &each_step = by_bytes ? rate.bytes_per_step : rate.objects_per_step;
  if (!each_second) return "";
  const bool slow = *each_second < (by_bytes ? 1024 : 0.1);
  const std::string in_time = slow ? amount(*each_second * 3600) + "/hour" : amount(*each_second) + "/s";
  return each_step ? fmt::format("{}/step ({})", amount(*each_step), in_time) : in_time;
}

std::string frame_text(const Frame& frame) {
  const std::string name = frame.function ? short_function(*frame.function) : "?";
  if (frame.file) return fmt::format("{} ({})", name, place_text(Culprit{frame.file, frame.line}));
  return frame.module.value_or("").empty() ? name : fmt::format("{} ({})", name, *frame.module);
}

std::string involved_text(const Finding& finding, bool with_starter) {
  std::string threads = count_text(finding.threads.count, "thread");
  if (!finding.threads.names.empty()) threads += fmt::format(" (\"{}\")", finding.threads.names[0]);
  if (with_starter && finding.threads.started_by && finding.resource != "thread")
    threads += " started at " + place_text(*finding.threads.started_by);
  if (finding.contexts.count == 0) return threads;
  const bool named = finding.contexts.count == 1 && !finding.contexts.handles.empty();
  return fmt::format("{}, {}{}", threads, count_text(finding.contexts.count, "context"),
                     named ? " (" + finding.contexts.handles[0] + ")" : "");
}

std::string holding_text(const Holding& holding) {
  if (holding.domain == "driver")
    return fmt::format("{} of that on device {}", size_text(holding.bytes.value_or(0)), holding.device.value_or(0));
  return fmt::format("{}{}{}", count_text(holding.objects, noun_of(holding.resource)),
                     holding.bytes.value_or(0) != 0 ? " (" + size_text(*holding.bytes) + ")" : "",
                     holding.culprit ? " from " + place_text(*holding.culprit) : "");
}

std::string failure_text(const FailedAllocation& failure) {
  return fmt::format("{} could not get {}{}{}, at {}{}", failure.call, size_text(failure.bytes),
                     failure.device ? fmt::format(" on device {}", *failure.device) : "",
                     failure.culprit ? " for " + place_text(*failure.culprit) : "", duration_text(failure.seconds),
                     failure.count > 1 ? fmt::format(" ({} failures)", failure.count) : "");
}

std::string account_title(const Account& account) {
  return account.meter == "resident" ? "host" : account.device ? fmt::format("GPU {}", *account.device) : "GPU";
}

std::string account_text(const Account& account) {
  std::vector<std::pair<std::string, int64_t>> parts(account.parts.begin(), account.parts.end());
  std::ranges::stable_sort(parts, {},
                           [](const auto& part) { return std::pair(part.first == "unexplained", -part.second); });
  std::vector<std::string> terms;
  for (auto& [name, bytes] : parts) {
    std::ranges::replace(name, '_', ' ');
    if (bytes != 0 || name == "unexplained") terms.push_back(fmt::format("{} {}", name, size_text(bytes)));
  }
  std::string text = fmt::format("{}{} = {}", size_text(account.meter_bytes),
                                 account.meter == "device" ? " (device-wide)" : "", join(terms, " + "));
  if (account.seconds_until_full && *account.seconds_until_full < 0.05) return text + ". It is full.";
  if (account.seconds_until_full)
    return fmt::format("{}. Full in {} at this rate.", text, duration_text(*account.seconds_until_full));
  return text;
}

std::string coverage_text(const Report& report) {
  std::vector<std::string> seen, unseen;
  for (const auto& [domain, coverage] : report.coverage) (coverage.seen ? seen : unseen).push_back(domain);
  const auto running = std::ranges::count(report.processes, "running", &Process::state);
  return fmt::format(
      "Seen: {}. Not seen: {}. {}{}, {}{}.", seen.empty() ? "nothing" : join(seen, ", "),
      unseen.empty() ? "nothing" : join(unseen, ", "),
      count_text(report.processes.size() - std::ranges::count(report.processes, "helper", &Process::role), "process"),
      running != 0 ? fmt::format(" ({} running)", running) : "", duration_text(report.seconds),
      report.versions.contains("gpu") ? ", on " + report.versions.at("gpu") : "");
}

std::string sparkline(const Plot& plot, size_t width) {
  constexpr std::string_view kBars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  if (plot.values.empty()) return "";
  const auto [lowest, highest] = std::ranges::minmax(plot.values);
  std::string line;
  for (size_t column = 0; column < width; ++column) {
    const uint64_t value = plot.values[((column + 1) * plot.values.size() - 1) / width];
    line += kBars[highest == lowest
                      ? 0
                      : std::lround(7.0 * static_cast<double>(value - lowest) / static_cast<double>(highest - lowest))];
  }
  return line;
}

}  // namespace gpuleak
