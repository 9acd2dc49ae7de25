#include "report/read/launch_record.h"

#include "report/model/json_fields.h"
#include "report/model/words.h"
#include "report/read/files.h"

namespace gpuleak {

GPULEAK_JSON_FIELDS(Gap, cause, remedy)
GPULEAK_JSON_FIELDS(WatchedProcess, pid, parent, forked, command, readings)
GPULEAK_JSON_FIELDS(LaunchRecord, run, host, pid, rank, command, started_unix_ns, ended_unix_ns, status, gaps, watched,
                    memory_limit, memory_free, oom_kills)

LaunchRecord read_launch_record(const std::filesystem::path& path) {
  try {
    return Json::parse(read_file(path)).get<LaunchRecord>();
  } catch (const Json::exception&) {
    return {.gaps = {{fmt::format("{} is damaged, so it is not known whether every process was traced.", path.string()),
                      "Copy the trace folder again, whole."}}};
  }
}

bool write_launch_record(const std::filesystem::path& folder, const LaunchRecord& launch) {
  return replace_private_file(folder / fmt::format("{:016x}{}", launch.run, kLaunchSuffix), dump(launch));
}

}  // namespace gpuleak
