// Turns what format 1 stored into what is stored today. Nothing else knows that format.
#pragma once

#include <filesystem>

#include "storage/memory_log.h"
#include "storage/trace_file.h"

namespace gpuleak {

inline constexpr uint32_t kFormat1 = 1;

// `old` is the records of the trace at `path`. Returns what is wrong with them or the file beside it, if anything.
std::string migrate_format1_records(Bytes old, const std::filesystem::path& path, RecordBytes& records);

// The resident memory that a launch record held.
std::vector<WatchedProcess> migrate_format1_memory(const std::filesystem::path& launch_record);

}  // namespace gpuleak
