#include "report/read/job.h"

#include <sys/utsname.h>

#include <algorithm>
#include <set>

#include "report/model/words.h"

namespace gpuleak {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_in(const fs::path& folder, std::string_view suffix, std::error_code& error) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(folder, error))
    if (entry.path().native().ends_with(suffix) && !entry.is_directory()) files.push_back(entry.path());
  return files;
}

// Launchers that run side by side, or for different ranks, are parts of one job.
bool repeats(const LaunchRecord& later, const LaunchRecord& earlier) {
  return later.rank == earlier.rank && (later.rank || later.host == earlier.host) && earlier.ended_unix_ns &&
         *earlier.ended_unix_ns < later.started_unix_ns;
}

void add_folder(Job& job, const fs::path& folder) {
  std::error_code error;
  std::vector<LaunchRecord> launches;
  for (const fs::path& path : files_in(folder, kLaunchSuffix, error)) launches.push_back(read_launch_record(path));
  const std::vector<fs::path> traces = files_in(folder, kTraceSuffix, error);
  if (error) throw UserError("cannot read {}: {}", folder.string(), error.message());
  if (launches.empty() && traces.empty())
    throw UserError("{} holds no traces; give the folder that --output or GPULEAK_OUTPUT named", folder.string());

  std::set<uint64_t> earlier;
  for (const LaunchRecord& launch : launches) {
    if (std::ranges::any_of(launches, [&](const LaunchRecord& other) { return repeats(other, launch); })) {
      earlier.insert(launch.run);
    } else {
      job.launches.push_back(launch);
    }
  }
  job.earlier_runs += earlier.size();
  for (const fs::path& path : traces)
    if (TraceHead head = read_trace_head(path); !head.process || !earlier.contains(head.process->run))
      job.traces.push_back(std::move(head));
}

uint64_t start_of(const TraceHead& head) { return head.process ? head.process->started_unix_ns : UINT64_MAX; }

void put_in_order(Job& job) {
  std::ranges::sort(job.launches, {}, &LaunchRecord::started_unix_ns);
  std::ranges::sort(job.traces, {}, [](const TraceHead& head) { return std::pair(start_of(head), head.path); });
}

}  // namespace

bool holds_a_job(const fs::path& folder) {
  std::error_code error;
  return !files_in(folder, kTraceSuffix, error).empty() || !files_in(folder, kLaunchSuffix, error).empty();
}

std::string this_host() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

uint64_t Job::started_unix_ns() const { return traces.empty() || !traces[0].process ? 0 : start_of(traces[0]); }

Job find_job(const std::vector<fs::path>& paths) {
  Job job;
  std::set<fs::path> seen;
  for (const fs::path& path : paths) {
    std::error_code error;
    if (!seen.insert(fs::canonical(path, error)).second && !error) continue;
    if (error) throw UserError("cannot read {}: {}", path.string(), error.message());
    if (fs::is_directory(path)) {
      add_folder(job, path);
    } else if (job.traces.push_back(read_trace_head(path));
               !job.traces.back().process && path.extension() != kTraceSuffix) {
      throw UserError("{} is neither a trace nor a folder of traces", path.string());
    }
  }
  put_in_order(job);
  return job;
}

Job find_job(const fs::path& folder, const LaunchRecord& launch) {
  Job job{.launches = {launch}};
  std::error_code error;
  for (const fs::path& path : files_in(folder, kTraceSuffix, error)) {
    TraceHead head = read_trace_head(path);
    // A program may pass on the two variables that it knows of, and drop ours.
    const bool ours = !head.process || head.process->run == launch.run ||
                      (head.process->run == 0 && head.host == launch.host && start_of(head) >= launch.started_unix_ns);
    if (ours) job.traces.push_back(std::move(head));
  }
  put_in_order(job);
  return job;
}

}  // namespace gpuleak
