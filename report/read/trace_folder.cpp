#include "report/read/trace_folder.h"

#include <unistd.h>

#include <charconv>

#include "report/read/trace.h"

namespace gpuleak {
namespace {

namespace fs = std::filesystem;

struct TraceName {
  uint64_t started_unix_ns = 0, run = 0;
};

// NAME.HOST.PID.START.RUN.gpuleak. A pid is never as long as START, so a name without RUN does not pass for one.
std::optional<TraceName> parse_name(const fs::path& trace) {
  constexpr size_t kDigits = 16;
  TraceName name;
  fs::path rest = trace.stem();
  for (uint64_t* field : {&name.run, &name.started_unix_ns}) {
    const std::string text = rest.extension();
    const char* end = text.data() + text.size();
    if (text.size() != kDigits + 1 || std::from_chars(text.data() + 1, end, *field, 16).ptr != end) return std::nullopt;
    rest = rest.stem();
  }
  return name;
}

// A program may pass on the two variables that it knows of, and drop the one that names the run.
bool began_under(const fs::path& trace, const TraceName& name, const LaunchRecord& launch) {
  if (name.run != 0) return name.run == launch.run;
  if (name.started_unix_ns < launch.started_unix_ns || access(trace.c_str(), R_OK) != 0) return false;
  const TraceHead head = read_trace_head(trace);
  return !head.process || head.host == launch.host;
}

}  // namespace

std::vector<fs::path> files_in(const fs::path& folder, std::string_view suffix, std::error_code& error) {
  std::vector<fs::path> files;
  std::error_code of_entry;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error))
    if (entry->path().native().ends_with(suffix) && !entry->is_directory(of_entry)) files.push_back(entry->path());
  return files;
}

bool holds_a_job(const fs::path& folder) {
  std::error_code error;
  return !files_in(folder, kTraceSuffix, error).empty() || !files_in(folder, kLaunchSuffix, error).empty();
}

bool belongs_in_trace_folder(const fs::path& file) {
  const std::string name = file.filename();
  const bool is_named_for_a_run = name.find_first_not_of("0123456789abcdef") == 16;
  return file.extension() == kTraceSuffix || parse_name(file.stem()) ||
         (is_named_for_a_run &&
          (name.ends_with(kLaunchSuffix) || name.ends_with(kSymbolsSuffix) || name.ends_with(kMemorySuffix)));
}

uint64_t run_of(const fs::path& trace) {
  if (const auto name = parse_name(trace)) return name->run;
  const TraceHead head = read_trace_head(trace);
  return head.process ? head.process->run : 0;
}

std::vector<fs::path> traces_of(const fs::path& folder, const LaunchRecord& launch) {
  std::error_code error;
  std::vector<fs::path> traces = files_in(folder, kTraceSuffix, error);
  std::erase_if(traces, [&launch](const fs::path& trace) {
    const auto name = parse_name(trace);
    return !name || !(launch.traces.contains(trace.filename()) || began_under(trace, *name, launch));
  });
  return traces;
}

}  // namespace gpuleak
