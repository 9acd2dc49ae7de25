// Prometheus's text format. No label names a process, so a server that replaces its workers adds no series.
#include <algorithm>

#include "report/model/words.h"
#include "report/render/forms.h"
#include "report/render/phrases.h"

namespace gpuleak {
namespace {

constexpr size_t kMostLeaks = 20, kLongestValue = 120;

std::string label(const char* name, std::string_view value) {
  return fmt::format("{}=\"{}\"", name, escaped(value.substr(0, kLongestValue), {{"\\", "\\\\"}, {"\"", "\\\""}}));
}

using Values = std::map<std::string, double>;  // by their labels

std::string gauge(const char* name, const char* help, const Values& values) {
  std::string text = fmt::format("# HELP gpuleak_{0} {1}\n# TYPE gpuleak_{0} gauge\n", name, help);
  for (const auto& [labels, value] : values)
    text += fmt::format("gpuleak_{}{} {}\n", name, labels.empty() ? "" : "{" + labels + "}", value);
  return text;
}

std::string state_gauges(const Report& report) {
  Values verdicts, seen, findings;
  for (const Verdict verdict : {Verdict::clean, Verdict::inconclusive, Verdict::leak})
    verdicts[label("verdict", name_of(verdict))] = report.verdict == verdict ? 1 : 0;
  for (const auto& [domain, coverage] : report.coverage) seen[label("domain", domain)] = coverage.seen ? 1 : 0;
  for (const Severity severity : {Severity::error, Severity::warning})
    findings[label("severity", name_of(severity))] =
        static_cast<double>(std::ranges::count(distinct_findings(report), severity, &Finding::severity));
  return gauge("build_info", "Always 1.", {{label("version", report.version), 1}}) +
         gauge("verdict", "1 for the verdict so far, and 0 for the others.", verdicts) +
         gauge("seeing", "1 if the job can be judged. While it is 0, a leak may not show.",
               {{"", report.gaps.empty() ? 1 : 0}}) +
         gauge("domain_seen", "1 once a resource of this domain was acquired.", seen) +
         gauge("running_processes", "Traced processes that run on this host.",
               {{"", std::ranges::count(report.processes, "running", &Process::state)}}) +
         gauge("command_failed", "1 if the command failed or was killed.",
               {{"", report.command_status.value_or(0) != 0 ? 1 : 0}}) +
         gauge("findings", "Findings, with one cause in several processes counted once.", findings);
}

std::string leak_gauges(const Report& report) {
  Values bytes, objects, rates;
  for (const Finding& finding : report.findings) {
    if (finding.severity != Severity::error) continue;
    const std::string labels =
        join({label("kind", name_of(finding.kind)), label("domain", finding.domain),
              label("resource", finding.resource), label("place", finding.culprit ? place_text(*finding.culprit) : "")},
             ",");
    if (bytes.size() == kMostLeaks && !bytes.contains(labels)) continue;
    bytes[labels] += static_cast<double>(finding.live.bytes.value_or(0));
    objects[labels] += static_cast<double>(finding.live.objects.value_or(0));
    rates[labels] += finding.rate.bytes_per_second.value_or(0);
  }
  return gauge("leak_bytes", "What each of the 20 largest leaks is known to hold, in all processes.", bytes) +
         gauge("leak_objects", "The objects of those leaks.", objects) +
         gauge("leak_bytes_per_second", "How fast those leaks grow.", rates);
}

std::string memory_gauges(const Report& report) {
  std::set<std::pair<std::string, int>> ended;
  for (const Process& process : report.processes) {
    if (process.state == "running") ended.erase({process.host, process.pid});
    if (process.state != "running") ended.emplace(process.host, process.pid);
  }
  // A job that is over keeps its last figures.
  if (std::ranges::count(report.processes, "running", &Process::state) == 0) ended.clear();
  Values used, until_full;
  for (const Account& account : report.accounts) {
    if (ended.contains({account.host, account.pid})) continue;
    const std::string device = label("device", account.meter == "resident" ? "host"
                                               : account.device            ? std::to_string(*account.device)
                                                                           : "gl");
    const auto bytes = static_cast<double>(account.meter_bytes);
    used[device] = account.meter == "device" ? std::max(used[device], bytes) : used[device] + bytes;
    if (!account.seconds_until_full) continue;
    double& soonest = until_full.try_emplace(device, *account.seconds_until_full).first->second;
    soonest = std::min(soonest, *account.seconds_until_full);
  }
  return gauge("memory_bytes", "What the meters read for the job.", used) +
         gauge("memory_full_in_seconds", "How soon the leaks will have filled this memory.", until_full);
}

}  // namespace

std::string to_prometheus(const Report& report) {
  return state_gauges(report) + leak_gauges(report) + memory_gauges(report);
}

}  // namespace gpuleak
