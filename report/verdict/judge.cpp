#include "report/verdict/judge.h"

#include <algorithm>
#include <csignal>
#include <set>

#include "report/model/words.h"
#include "report/read/files.h"
#include "report/verdict/accounts.h"
#include "report/verdict/blind_spots.h"
#include "report/verdict/describe.h"
#include "report/verdict/host_meter.h"
#include "report/verdict/peers.h"
#include "report/verdict/pools.h"
#include "report/verdict/versions.h"

namespace gpuleak {
namespace {

constexpr size_t kNotesPerProcess = 40;
constexpr double kShortestRun = 0.1;
constexpr double kEnoughRepeats = 40;

double seconds_of(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

// A writer keeps its trace mapped for as long as it lives.
bool is_running(const Trace& trace) {
  const std::string mapped = trace.path.empty() ? "/libgpuleak.so" : trace.path.filename().string();
  return trace.host == this_host() &&
         read_if_there(fmt::format("/proc/{}/maps", trace.process->pid)).find(mapped) != std::string::npos;
}

std::vector<FailedAllocation> failed_allocations(Evidence& evidence) {
  std::vector<FailedAllocation> failures;
  for (const auto& group : evidence.groups) {
    const Site& site = evidence.sites[group.back()];
    if (site.key.measure != Measure::failed_allocations) continue;
    const Series counts = evidence.sites.series(group, Quantity::objects);
    const Floor floor = floor_of(counts);
    if (floor.levels.empty()) continue;
    const size_t slot = floor.levels.size() - 1;
    failures.push_back({call_of(evidence.stacks.frames(site.key.stack)).value_or(""),
                        static_cast<uint64_t>(counts.back().last - floor.start), counts[slot].request,
                        evidence.sites.timeline()[slot].seconds, device_of(site.key),
                        evidence.stacks.culprit(site.key.stack), holders_in(evidence, slot, device_of(site.key))});
  }
  return failures;
}

std::string role_of(const Evidence& evidence, bool is_first) {
  constexpr double kLongestHelper = 1;
  const Trace& trace = evidence.trace;
  if (is_first || (evidence.launch != nullptr && evidence.launch->pid == trace.process->pid)) return "main";
  const bool is_short = evidence.end_seconds() < kLongestHelper && !saw_gpu(trace);
  const auto is_spawned = [](const std::string& word) { return word.find("multiprocessing.spawn") != word.npos; };
  const bool is_worker = trace.process->forked != 0 || std::ranges::any_of(trace.command, is_spawned);
  return is_worker && (!is_short || is_interpreter(trace.executable)) ? "worker" : is_short ? "helper" : "main";
}

// The kernel does not say whom it killed, but SIGKILL ended the command while its cgroup's count went up.
std::string state_of(const Evidence& evidence) {
  const LaunchRecord* launch = evidence.launch;
  if (evidence.trace.ledger->totals().exited != 0) return "exited";
  if (launch != nullptr && launch->oom_kills != 0 && launch->pid == evidence.trace.process->pid &&
      launch->status == 128 + SIGKILL)
    return "oom_killed";
  return is_running(evidence.trace) ? "running" : "ended";
}

Process describe_process(Evidence& evidence, bool is_first) {
  const Trace& trace = evidence.trace;
  const Totals& totals = trace.ledger->totals();
  return {.pid = trace.process->pid,
          .parent = trace.process->parent,
          .host = trace.host,
          .rank = trace.process->rank < 0 ? std::nullopt : std::optional(trace.process->rank),
          .command = trace.command,
          .role = role_of(evidence, is_first),
          .state = state_of(evidence),
          .seconds = std::max(seconds_of(totals.last_time), evidence.end_seconds()),
          .events = totals.events,
          .steps = static_cast<uint64_t>(evidence.sites.timeline().end().steps),
          .hooked_lookups = {{"dlsym", totals.lookups[0]}, {"resolver", totals.lookups[1]}},
          .held = totals_left(evidence),
          .recent_growth = recent_growth(evidence),
          .failed_allocations = failed_allocations(evidence)};
}

// What every program holds to the end says nothing about leaks.
bool holds_gpu_objects(const Process& process) {
  return std::ranges::any_of(process.held, [](const Holding& held) {
    return held.domain != "thread" && held.domain != "host" && held.resource != "context" &&
           held.resource != "display" && held.resource != "library";
  });
}

bool ran_long_enough(const Evidence& evidence) {
  const Timeline& timeline = evidence.sites.timeline();
  return timeline.end().seconds - timeline[0].seconds + timeline.idle_after() >= kShortestRun ||
         std::max(timeline.end().steps, timeline.end().work) >= kEnoughRepeats ||
         std::ranges::any_of(timeline.sites,
                             [](const Busy& site) { return site.gives_back && site.slots >= kEnoughRepeats; });
}

auto size_of(const Amount& live) { return std::pair(live.bytes.value_or(0), live.objects.value_or(0)); }

class JobJudge {
 public:
  explicit JobJudge(Symbols& symbols) : symbols_(symbols) {
    for (const std::string_view domain : kDomainNames) report_.coverage[std::string(domain)];
  }

  void add(const Trace& trace, const LaunchRecord* launch, const WatchedProcess* watched) {
    add_blind_spots(report_, trace);
    if (!trace.process) return;
    for (size_t domain = 0; domain < kDomainNames.size(); ++domain)
      report_.coverage[kDomainNames[domain].data()].seen |= saw(trace, static_cast<Domain>(domain));
    versions_.note(trace);
    symbols_.fall_back_on(trace.path.parent_path(), trace.process->run);
    Evidence evidence(trace, symbols_, launch, watched);
    Process& process = report_.processes.emplace_back(describe_process(evidence, report_.processes.empty()));
    started_ = std::min(started_, trace.process->started_unix_ns);
    ended_ = std::max(ended_, trace.process->started_unix_ns + static_cast<uint64_t>(process.seconds * 1e9));

    std::vector<Cause> causes = find_causes(evidence);
    merge_causes(causes, evidence);
    weigh_torch_segments(causes, evidence);
    weigh_host_causes(causes, evidence);
    add_meter_causes(causes, evidence);
    const HostMeter host(evidence);
    host.add_causes(causes);
    if (process.role == "helper") {
      if (std::ranges::none_of(causes, [](const Cause& cause) { return severity_of(cause) == Severity::error; }))
        return;
      process.role = "main";
    }
    weigh_length(evidence, process, causes);
    keep_largest_notes(causes);
    std::vector<Account> accounts = device_accounts(evidence, causes);
    add_pool_coverage(report_, evidence, accounts);
    if (auto account = host.account(causes)) accounts.push_back(std::move(*account));
    for (Account account : accounts) {
      account.pid = process.pid;
      account.host = process.host;
      account.rank = process.rank;
      if (account.meter == "device") note_device_wide_meter(report_);
      report_.accounts.push_back(std::move(account));
    }
    for (Finding& finding : describe(causes, evidence, accounts)) {
      finding.pid = process.pid;
      finding.host = process.host;
      finding.rank = process.rank;
      report_.findings.push_back(std::move(finding));
    }
  }

  Report finish(const Job& job) {
    report_.version = GPULEAK_VERSION;
    report_.seconds = seconds_of(ended_ - std::min(started_, ended_));
    if (!report_.processes.empty()) report_.command = report_.processes.front().command;
    for (const LaunchRecord& launch : job.launches) {
      report_.gaps.insert(report_.gaps.end(), launch.gaps.begin(), launch.gaps.end());
      if (report_.command_status.value_or(0) == 0) report_.command_status = launch.status;
      if (&launch == job.launches.data()) report_.command = launch.command;
      if (launch.oom_kills != 0)
        report_.remarks.push_back(
            fmt::format("The OOM killer took {} in this job's cgroup on {}{}.", count_text(launch.oom_kills, "process"),
                        launch.host, launch.memory_limit ? ", whose limit is " + size_text(*launch.memory_limit) : ""));
    }
    if (report_.gaps.empty() &&
        std::ranges::none_of(report_.coverage, [](const auto& entry) { return entry.second.seen; }))
      report_.gaps.push_back(
          {"Nothing was seen: no traced process acquired anything.",
           "Check that the command does its work itself, and not in a container, a daemon or on another host."});
    // A short helper beside a job that could be judged does not hold that job's verdict back.
    if (too_short_ && (!gpu_process_was_judged_ || too_short_is_main_)) report_.gaps.push_back(*too_short_);
    if (job.earlier_runs != 0)
      report_.remarks.push_back(fmt::format("{} in the same folder left out; name trace files to judge them.",
                                            count_text(job.earlier_runs, "earlier run")));
    if (const auto& files = symbols_.unusable_files(); !files.empty())
      report_.remarks.push_back(fmt::format("No names or lines for {}{}: missing or rebuilt since the run.",
                                            *files.begin(),
                                            files.size() > 1 ? fmt::format(" and {} more", files.size() - 1) : ""));
    versions_.add_to(report_);
    compare_with_peers(report_);
    return std::move(report_);
  }

 private:
  void weigh_length(Evidence& evidence, const Process& process, const std::vector<Cause>& causes) {
    const auto undecided =
        std::ranges::find(causes, Trend::undecided, [](const Cause& cause) { return cause.growth.trend; });
    const bool long_enough = ran_long_enough(evidence);
    const std::string remedy = "Run it for longer: 50 steps over 0.2 s are enough.";
    if (undecided != causes.end() &&
        (saw_gpu(evidence.trace) || evidence.sites[undecided->site()].holder == Resource::thread)) {
      too_short_ = {fmt::format("The run is too short to tell whether the growth at {} goes on.",
                                place_text(evidence.stacks.frames(evidence.sites[undecided->site()].key.stack))),
                    remedy};
      too_short_is_main_ = too_short_is_main_ || long_enough;
    } else if (!long_enough && holds_gpu_objects(process)) {
      too_short_ = too_short_.value_or(
          Gap{fmt::format("{} still held GPU objects, and its run is too short to tell.", process_text(evidence.trace)),
              remedy});
    } else {
      gpu_process_was_judged_ = gpu_process_was_judged_ || (long_enough && saw_gpu(evidence.trace));
    }
  }

  void keep_largest_notes(std::vector<Cause>& causes) {
    std::ranges::stable_sort(causes, std::greater(), [](const Cause& cause) { return size_of(cause.live); });
    size_t notes = 0;
    report_.omitted_notes += std::erase_if(causes, [&notes](const Cause& cause) {
      return severity_of(cause) == Severity::note && ++notes > kNotesPerProcess;
    });
  }

  Symbols& symbols_;
  Report report_;
  PackageVersions versions_;
  uint64_t started_ = UINT64_MAX, ended_ = 0;
  std::optional<Gap> too_short_;
  bool too_short_is_main_ = false, gpu_process_was_judged_ = false;
};

// A forked child that made no hooked call has no trace, but its pages can still be copied.
Trace silent_fork(const LaunchRecord& launch, const WatchedProcess& process, const Job& job, const Window& window) {
  const uint64_t started = process.readings[0][0];
  Trace trace;
  trace.process = {started, launch.run, process.pid, process.parent, -1, 1};
  trace.host = launch.host;
  trace.command = process.command;
  trace.from = window.from - std::min(window.from, started);
  trace.to = window.to - std::min(window.to, started);
  for (const TraceHead& parent : job.traces) {
    if (!parent.process || parent.process->run != launch.run || parent.process->pid != process.parent) continue;
    trace.process->rank = parent.process->rank;
    trace.executable = parent.executable;
  }
  return trace;
}

}  // namespace

Report judge_job(const Job& job, const Window& window, Symbols& symbols, const Progress& progress) {
  JobJudge judge(symbols);
  std::map<uint64_t, const LaunchRecord*> launches;
  for (const LaunchRecord& launch : job.launches) launches[launch.run] = &launch;
  // After an exec, the readings are the last program's.
  std::map<std::pair<uint64_t, int>, const TraceHead*> last_image;
  for (const TraceHead& head : job.traces)
    if (head.process) last_image[{head.process->run, head.process->pid}] = &head;

  for (const TraceHead& head : job.traces) {
    progress(&head - job.traces.data());
    if (head.process && head.process->started_unix_ns > window.to) continue;
    const LaunchRecord* launch = head.process ? launches[head.process->run] : nullptr;
    const WatchedProcess* watched = nullptr;
    if (launch != nullptr && last_image[{launch->run, head.process->pid}] == &head)
      for (const WatchedProcess& process : launch->watched)
        watched = process.pid == head.process->pid ? &process : watched;
    judge.add(read_trace(head.path, window), launch, watched);
  }
  for (const LaunchRecord& launch : job.launches)
    for (const WatchedProcess& process : launch.watched)
      if (process.forked && !process.readings.empty() && !last_image.contains({launch.run, process.pid}))
        judge.add(silent_fork(launch, process, job, window), &launch, &process);
  Report report = judge.finish(job);
  if (window.from != 0 && !report.processes.empty() &&
      seconds_of(window.from - job.started_unix_ns()) >= report.seconds)
    throw UserError("--from is past the end of the run, which lasted {}", duration_text(report.seconds));
  return report;
}

}  // namespace gpuleak
