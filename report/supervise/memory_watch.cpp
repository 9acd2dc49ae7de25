#include "report/supervise/memory_watch.h"

#include <algorithm>
#include <sstream>

#include "report/read/files.h"
#include "report/read/resident_memory.h"
#include "support/cgroup.h"

namespace gpuleak {
namespace {

namespace fs = std::filesystem;

std::optional<uint64_t> number_in(const fs::path& file, const std::string& label = "") {
  const std::string text = "\n" + read_if_there(file);
  const size_t at = text.find("\n" + label);
  uint64_t number = 0;
  if (at == text.npos || !(std::istringstream(text.substr(at + 1 + label.size())) >> number)) return std::nullopt;
  return number;
}

std::vector<fs::path> memory_cgroups() {
  std::vector<fs::path> groups;
  for_each_memory_cgroup([&groups](const char* group) { groups.emplace_back(group); });
  return groups;
}

}  // namespace

MemoryWatch::MemoryWatch(LaunchRecord& launch)
    : launch_(launch), cgroups_(memory_cgroups()), earlier_oom_kills_(oom_kills()) {}

void MemoryWatch::look(const std::vector<Descendant>& processes) {
  log_.look(processes);
  read_limit();
}

void MemoryWatch::save(const fs::path& folder) const { log_.save(memory_log_path(folder, launch_.run)); }

// The tightest of the machine's and every enclosing cgroup's. File cache counts as free, since it can be dropped.
void MemoryWatch::read_limit() {
  uint64_t limit = number_in("/proc/meminfo", "MemTotal:").value_or(0) * 1024,
           free = number_in("/proc/meminfo", "MemAvailable:").value_or(0) * 1024;
  // A group on which the memory controller is not enabled has none of these files, and its parent may.
  for (const fs::path& group : cgroups_) {
    const uint64_t most = memory_limit_of(group.c_str());
    if (most == 0 || most >= limit) continue;
    const bool is_version_1 = fs::exists(group / "memory.limit_in_bytes");
    const uint64_t used = number_in(group / "memory.stat", is_version_1 ? "total_rss " : "anon ").value_or(0) +
                          number_in(group / "memory.stat", is_version_1 ? "total_shmem " : "shmem ").value_or(0);
    limit = most;
    free = std::min(free, limit - std::min(limit, used));
  }
  if (limit == 0) return;
  launch_.memory_limit = limit;
  launch_.memory_free = free;
}

uint64_t MemoryWatch::oom_kills() const {
  for (const fs::path& group : cgroups_)
    for (const char* file : {"memory.events", "memory.oom_control"})
      if (const auto kills = number_in(group / file, "oom_kill ")) return *kills;
  return 0;
}

void MemoryWatch::count_oom_kills() { launch_.oom_kills = oom_kills() - earlier_oom_kills_; }

}  // namespace gpuleak
