// Processes' resident memory over time. It is read from outside, because a forked worker may make no hooked call for
// minutes, and counting its pages would stall it. The launcher keeps one log for its job; with no launcher, each
// process's writer keeps one.
#pragma once

#include <string>
#include <vector>

#include "storage/trace_file.h"
#include "support/backoff.h"

namespace gpuleak {

inline constexpr std::string_view kMemorySuffix = ".memory";
inline constexpr Pacing kMemoryReadings{30'000'000, 10'000'000'000, 150, 25};

struct MemoryReading {
  uint64_t unix_ns = 0;
  uint64_t resident = 0;   // anonymous and shared-memory pages; file pages can be dropped, and are left out
  uint64_t reserved = 0;   // writable private address space, touched or not
  uint64_t inherited = 0;  // dirty pages that another process maps too; counted only in a forked process
};

struct LiveProcess {
  int32_t pid = 0, parent = 0;
  bool is_forked = false;  // and has not called exec since

  bool operator==(const LiveProcess&) const = default;
};

struct WatchedProcess : LiveProcess {
  std::vector<std::string> command;
  std::vector<MemoryReading> readings;
};

class MemoryLog {
 public:
  // Returns whether any process's memory has changed.
  bool look(std::span<const LiveProcess> processes);

  // Replaces the file, whole or not at all. An empty log has no file.
  bool save(const std::string& path) const;

 private:
  std::vector<WatchedProcess> watched_;
};

[[nodiscard]] bool append_watched(RecordBytes& records, const WatchedProcess& process);
bool read_watched(const Record& record, WatchedProcess& process);

// Each ends at a NUL.
std::vector<std::string> split_texts(Bytes bytes);

// Null if the file is damaged.
std::optional<std::vector<WatchedProcess>> parse_memory_log(Bytes file);

}  // namespace gpuleak
