// What the names of the files in a trace folder say.
#pragma once

#include "report/read/launch_record.h"

namespace gpuleak {

inline constexpr std::string_view kSymbolsSuffix = ".symbols.json";

std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder, std::string_view suffix,
                                            std::error_code& error);

bool holds_a_job(const std::filesystem::path& folder);
bool belongs_in_trace_folder(const std::filesystem::path& file);

// The name says it, so that it is known of a damaged trace too; else the first record does. 0 if there is none.
uint64_t run_of(const std::filesystem::path& trace);

// Those that one launcher's job has written so far. No other run's file is opened.
std::vector<std::filesystem::path> traces_of(const std::filesystem::path& folder, const LaunchRecord& launch);

}  // namespace gpuleak
