#include "report/read/job.h"

#include <sys/utsname.h>

#include <algorithm>
#include <regex>
#include <set>

#include "report/model/words.h"
#include "report/read/files.h"
#include "report/read/resident_memory.h"
#include "report/read/trace_folder.h"

namespace gpuleak {
namespace {

namespace fs = std::filesystem;

// Launchers that run side by side, or with different commands, are parts of one job. So may be those that all have one
// rank and differ in their environment: that rank may be an outer launcher's.
bool repeats(const LaunchRecord& later, const LaunchRecord& earlier, bool ranks_tell) {
  if (!earlier.ended_unix_ns || *earlier.ended_unix_ns >= later.started_unix_ns || later.rank != earlier.rank ||
      later.command != earlier.command)
    return false;
  if (!later.rank) return later.host == earlier.host;
  return ranks_tell || (later.setting && later.setting == earlier.setting);
}

std::set<uint64_t> take_out_earlier_runs(std::vector<LaunchRecord>& launches) {
  std::map<std::vector<std::string>, std::set<int>> ranks;
  for (const LaunchRecord& launch : launches)
    if (launch.rank) ranks[launch.command].insert(*launch.rank);
  std::set<uint64_t> earlier;
  for (const LaunchRecord& launch : launches) {
    const bool ranks_tell = ranks[launch.command].size() > 1;
    if (std::ranges::any_of(launches, [&](const LaunchRecord& other) { return repeats(other, launch, ranks_tell); }))
      earlier.insert(launch.run);
  }
  std::erase_if(launches, [&earlier](const LaunchRecord& launch) { return earlier.contains(launch.run); });
  return earlier;
}

uint64_t start_of(const TraceHead& head) { return head.process ? head.process->started_unix_ns : UINT64_MAX; }

// It was there before any of these runs began.
bool is_stale(const fs::path& file, const std::vector<LaunchRecord>& launches) {
  const uint64_t written = modified_unix_ns(file);
  return !launches.empty() && std::ranges::all_of(launches, [&](const LaunchRecord& launch) {
    return written < launch.started_unix_ns && !launch.traces.contains(file.filename());
  });
}

class JobFinder {
 public:
  void add_folder(const fs::path& folder) {
    std::error_code error;
    std::vector<LaunchRecord> launches;
    std::vector<fs::path> damaged;
    for (const fs::path& path : files_in(folder, kLaunchSuffix, error)) {
      found_records_.insert(path.filename());
      if (auto launch = read_launch_record(path)) {
        launches.push_back(std::move(*launch));
      } else {
        damaged.push_back(path);
      }
    }
    // After the records, so that a running job's names no trace that is newer than this list.
    const std::vector<fs::path> traces = files_in(folder, kTraceSuffix, error);
    if (error) throw UserError("cannot read {}: {}", folder.string(), error.message());
    if (launches.empty() && damaged.empty() && traces.empty())
      throw UserError("{} holds no traces; give the folder that --output or GPULEAK_OUTPUT named", folder.string());

    const std::set<uint64_t> earlier = take_out_earlier_runs(launches);
    earlier_runs_ += earlier.size();
    for (const fs::path& path : traces) {
      const uint64_t run = run_of(path);
      if (earlier.contains(run)) continue;
      if (run != 0) needed_records_.insert(launch_record_path(folder, run));
      if (run == 0 && !read_trace_head(path).process && is_stale(path, launches)) {
        leave_out(path);
      } else {
        add_trace(path);
      }
    }
    for (const fs::path& path : damaged) {
      if (!needed_records_.contains(path) && is_stale(path, launches)) {
        leave_out(path);
      } else {
        record_is_lost(path, "damaged");
      }
    }
    for (const LaunchRecord& launch : launches) add_launch(folder, launch);
  }

  void add_trace(const fs::path& path) { job_.traces.push_back(read_trace_head(path)); }

  void add_named_trace(const fs::path& path) {
    add_trace(path);
    if (!job_.traces.back().process && path.extension() != kTraceSuffix)
      throw UserError("{} is neither a trace nor a folder of traces", path.string());
  }

  void add_launch(const fs::path& folder, const LaunchRecord& launch) {
    job_.launches.push_back(launch);
    if (const fs::path log = memory_log_path(folder, launch.run); launch.has_memory_log && !fs::exists(log))
      job_.gaps.push_back({fmt::format("{} is missing, so growth of resident memory would not show.", log.string()),
                           "Copy the trace folder again, whole."});
  }

  Job finish() {
    std::ranges::sort(job_.launches, {}, &LaunchRecord::started_unix_ns);
    std::ranges::sort(job_.traces, {}, [](const TraceHead& head) { return std::pair(start_of(head), head.path); });
    note_missing_traces();
    for (const fs::path& path : needed_records_)
      if (!found_records_.contains(path.filename()) && !fs::is_regular_file(path)) record_is_lost(path, "missing");
    note_other_runs();
    return std::move(job_);
  }

 private:
  void leave_out(const fs::path& path) {
    job_.remarks.push_back(fmt::format("{} is damaged, and older than the run: left out.", path.string()));
  }

  void record_is_lost(const fs::path& path, const char* how) {
    job_.gaps.push_back(
        {fmt::format("{} is {}, so it is not known whether every process was traced.", path.string(), how),
         "Copy the trace folder again, whole."});
  }

  void note_missing_traces() {
    std::set<std::string> found;
    for (const TraceHead& head : job_.traces) found.insert(head.path.filename());
    std::vector<std::string> missing;
    for (const LaunchRecord& launch : job_.launches)
      std::ranges::set_difference(launch.traces, found, std::back_inserter(missing));
    if (missing.empty()) return;
    job_.gaps.push_back({fmt::format("The trace {}{} missing from the folder.", missing[0],
                                     missing.size() == 1 ? " is" : fmt::format(" and {} more are", missing.size() - 1)),
                         "Copy the trace folder again, whole, and keep the job from clearing it."});
  }

  void note_other_runs() {
    if (earlier_runs_ != 0)
      job_.remarks.push_back(fmt::format("{} of the same command left out; name trace files to judge them.",
                                         count_text(earlier_runs_, "earlier run")));
    std::map<std::optional<int>, size_t> runs_by_rank;
    std::set<std::vector<std::string>> commands;
    size_t most_alike = 0;
    for (const LaunchRecord& launch : job_.launches) {
      most_alike = std::max(most_alike, ++runs_by_rank[launch.rank]);
      if (!launch.rank) commands.insert(launch.command);
    }
    if (commands.size() > 1) {
      job_.remarks.push_back(fmt::format("The runs of {} different commands are judged together.", commands.size()));
    } else if (most_alike > 1) {
      job_.remarks.push_back(fmt::format("{} runs that no rank tells apart are judged together.", most_alike));
    }
  }

  Job job_;
  std::set<fs::path> needed_records_;
  std::set<std::string> found_records_;
  size_t earlier_runs_ = 0;
};

}  // namespace

std::string this_host() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::string this_system() {
  utsname system{};
  uname(&system);
  const std::string release = read_if_there("/etc/os-release");
  std::smatch name;
  std::regex_search(release, name, std::regex("PRETTY_NAME=\"?([^\"\n]*)"));
  return fmt::format("{}{}{} {} {}", name.str(1), name.empty() ? "" : ", ", system.sysname, system.release,
                     system.machine);
}

uint64_t Job::started_unix_ns() const { return traces.empty() || !traces[0].process ? 0 : start_of(traces[0]); }

Job find_job(const std::vector<fs::path>& paths) {
  JobFinder finder;
  std::set<fs::path> seen;
  for (const fs::path& path : paths) {
    std::error_code error;
    if (!seen.insert(fs::canonical(path, error)).second && !error) continue;
    if (error) throw UserError("cannot read {}: {}", path.string(), error.message());
    if (fs::is_directory(path)) {
      finder.add_folder(path);
    } else {
      finder.add_named_trace(path);
    }
  }
  return finder.finish();
}

Job find_job(const fs::path& folder, const LaunchRecord& launch) {
  JobFinder finder;
  finder.add_launch(folder, launch);
  for (const fs::path& path : traces_of(folder, launch)) finder.add_trace(path);
  return finder.finish();
}

}  // namespace gpuleak
