// The control groups that limit this process's memory.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "support/system.h"

namespace gpuleak {

// Calls `visit` with the folder of its own group and of each that encloses it, innermost first. A container sees only
// its own, at the root, so some may not exist.
template <class Visit>
void for_each_memory_cgroup(Visit visit) {
  std::array<char, 2048> text{'\n'};
  const std::string_view groups(text.data(),
                                1 + Descriptor("/proc/self/cgroup", O_RDONLY).read(&text[1], text.size() - 1));
  // Version 1 keeps the memory controller in a tree of its own.
  const bool is_version_1 = groups.find(":memory:") != groups.npos;
  const std::string_view label = is_version_1 ? ":memory:" : "\n0::";
  std::string_view group = groups;
  group.remove_prefix(std::min(groups.find(label), groups.size()));
  if (group.empty()) return;
  group.remove_prefix(label.size());
  group = {group.data(), std::min(group.find('\n'), group.size())};
  for (std::array<char, 1024> folder;; group = {group.data(), group.rfind('/')}) {
    std::snprintf(folder.data(), folder.size(), "/sys/fs/cgroup%s%.*s", is_version_1 ? "/memory" : "",
                  static_cast<int>(group.size()), group.data());
    visit(folder.data());
    if (group.size() <= 1 || group.find('/') == group.npos) return;
  }
}

// Of one group; 0 if it has none.
inline uint64_t memory_limit_of(const char* folder) {
  const Descriptor group(folder, O_RDONLY | O_DIRECTORY);
  std::array<char, 32> text{};
  for (const char* file : {"memory.max", "memory.limit_in_bytes"})
    Descriptor(syscall(SYS_openat, group.get(), file, O_RDONLY | O_CLOEXEC)).read(text.data(), text.size() - 1);
  return std::strtoull(text.data(), nullptr, 10);
}

}  // namespace gpuleak
