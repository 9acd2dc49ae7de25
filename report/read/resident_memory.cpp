#include "report/read/resident_memory.h"

#include "report/model/words.h"
#include "report/read/files.h"
#include "report/read/format1.h"
#include "report/read/launch_record.h"

namespace gpuleak {

std::filesystem::path memory_log_path(const std::filesystem::path& folder, uint64_t run) {
  return folder / fmt::format("{:016x}{}", run, kMemorySuffix);
}

const std::vector<WatchedProcess>& ResidentMemory::beside(const TraceHead& trace) {
  const uint64_t run = trace.process->run;
  const std::filesystem::path folder = trace.path.parent_path();
  const std::filesystem::path path =
      run != 0 ? memory_log_path(folder, run) : folder / (trace.path.filename() += kMemorySuffix);
  const auto [log, is_new] = logs_.try_emplace(path);
  if (!is_new) return log->second;
  if (std::error_code error; !std::filesystem::exists(path, error)) {
    log->second = migrate_format1_memory(launch_record_path(folder, run));
  } else if (auto watched = parse_memory_log(bytes_of_text(read_if_there(path)))) {
    log->second = std::move(*watched);
  } else {
    damaged_.push_back(path);
  }
  return log->second;
}

}  // namespace gpuleak
