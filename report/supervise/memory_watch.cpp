#include "report/supervise/memory_watch.h"

#include <algorithm>
#include <sstream>

#include "report/read/files.h"
#include "runtime/meters/host_memory.h"

namespace gpuleak {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostReadings = 256, kFewestReadings = 6, kMostEndedProcesses = 256;

std::optional<uint64_t> number_in(const fs::path& file, const std::string& label = "") {
  const std::string text = "\n" + read_if_there(file);
  const size_t at = text.find("\n" + label);
  uint64_t number = 0;
  if (at == text.npos || !(std::istringstream(text.substr(at + 1 + label.size())) >> number)) return std::nullopt;
  return number;
}

// Version 1 keeps the memory controller in a tree of its own.
fs::path memory_cgroup() {
  const std::string groups = "\n" + read_if_there("/proc/self/cgroup");
  for (const auto& [label, root] : {std::pair{":memory:", "/sys/fs/cgroup/memory"}, {"\n0::", "/sys/fs/cgroup"}}) {
    const size_t at = groups.find(label), from = at + std::strlen(label);
    if (at == groups.npos) continue;
    const fs::path folder = root + groups.substr(from, groups.find('\n', from) - from);
    return fs::exists(folder) ? folder : root;  // a container may see only its own
  }
  return {};
}

std::vector<std::string> command_of(int pid) {
  std::istringstream text(read_if_there("/proc/" + std::to_string(pid) + "/cmdline"));
  std::vector<std::string> words;
  for (std::string word; std::getline(text, word, '\0');) words.push_back(word);
  return words;
}

// Keeps them evenly spread over the process's life, and always the latest.
void thin_out(std::vector<WatchedProcess::Reading>& readings) {
  const uint64_t spacing = (readings.back()[0] - readings.front()[0]) / (kMostReadings / 2);
  size_t kept = 1;
  for (size_t index = 1; index < readings.size(); ++index)
    if (readings[index][0] - readings[kept - 1][0] >= spacing || index + 1 == readings.size())
      readings[kept++] = readings[index];
  readings.resize(kept);
}

}  // namespace

MemoryWatch::MemoryWatch(LaunchRecord& launch)
    : launch_(launch), cgroup_(memory_cgroup()), earlier_oom_kills_(oom_kills()) {}

void MemoryWatch::look(const std::vector<Descendant>& processes) {
  std::vector<WatchedProcess>& watched = launch_.watched;
  for (const Descendant& process : processes) {
    const HostMemory memory = read_host_memory(process.pid, process.is_forked);
    if (memory.resident == 0) continue;
    auto known = std::ranges::find(watched, process.pid, &WatchedProcess::pid);
    if (known == watched.end()) known = watched.emplace(known);
    if (known->readings.empty() || known->forked != process.is_forked || known->parent != process.parent)
      *known = {process.pid, process.parent, process.is_forked, command_of(process.pid)};
    known->readings.push_back({clock_ns(CLOCK_REALTIME), memory.resident, memory.reserved, memory.inherited});
    if (known->readings.size() > kMostReadings) thin_out(known->readings);
  }
  size_t excess = watched.size() - std::min(watched.size(), processes.size() + kMostEndedProcesses);
  std::erase_if(watched, [&](const WatchedProcess& process) {
    if (std::ranges::count(processes, process.pid, &Descendant::pid) != 0) return false;
    return process.readings.size() < kFewestReadings || (excess > 0 && excess-- > 0);
  });
  read_limit();
}

// The tightest of the machine's and every enclosing cgroup's. File cache counts as free, since it can be dropped.
void MemoryWatch::read_limit() {
  uint64_t limit = number_in("/proc/meminfo", "MemTotal:").value_or(0) * 1024,
           free = number_in("/proc/meminfo", "MemAvailable:").value_or(0) * 1024;
  for (fs::path group = cgroup_; fs::exists(group / "memory.stat"); group = group.parent_path()) {
    const bool is_version_1 = fs::exists(group / "memory.limit_in_bytes");
    const auto most = number_in(group / (is_version_1 ? "memory.limit_in_bytes" : "memory.max"));
    if (!most || *most >= limit) continue;
    const uint64_t used = number_in(group / "memory.stat", is_version_1 ? "total_rss " : "anon ").value_or(0) +
                          number_in(group / "memory.stat", is_version_1 ? "total_shmem " : "shmem ").value_or(0);
    limit = *most;
    free = std::min(free, limit - std::min(limit, used));
  }
  if (limit == 0) return;
  launch_.memory_limit = limit;
  launch_.memory_free = free;
}

uint64_t MemoryWatch::oom_kills() const {
  return number_in(cgroup_ / "memory.events", "oom_kill ")
      .value_or(number_in(cgroup_ / "memory.oom_control", "oom_kill ").value_or(0));
}

void MemoryWatch::count_oom_kills() { launch_.oom_kills = oom_kills() - earlier_oom_kills_; }

}  // namespace gpuleak
