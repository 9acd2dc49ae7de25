// A process's memory as the kernel counts it. The launcher reads its descendants'; with no launcher, each reads its
// own.
#pragma once

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/support/system.h"

namespace gpuleak {

struct HostMemory {
  uint64_t resident = 0;   // anonymous and shared-memory pages; file pages can be dropped, and are left out
  uint64_t reserved = 0;   // writable private address space, touched or not
  uint64_t inherited = 0;  // dirty pages that another process maps too
};

// Counting inherited pages walks the page tables, so it is only for forked processes. All zeros if the process is gone.
inline HostMemory read_host_memory(int pid, bool with_inherited) {
  std::array<char, 2048> text;
  const auto load = [&](const char* name) {
    std::snprintf(text.data(), text.size(), "/proc/%d/%s", pid, name);
    const Descriptor file(text.data(), O_RDONLY);
    text[file ? file.read(text.data(), text.size() - 1) : 0] = '\0';
  };
  const auto field = [&text](const char* label) -> uint64_t {
    const char* found = std::strstr(text.data(), label);
    return found == nullptr ? 0 : std::strtoull(found + std::strlen(label), nullptr, 10) * 1024;
  };
  load("status");
  HostMemory memory{field("\nRssAnon:") + field("\nRssShmem:"), field("\nVmData:")};
  if (with_inherited && memory.resident != 0) {
    load("smaps_rollup");
    memory.inherited = field("\nShared_Dirty:");
  }
  return memory;
}

}  // namespace gpuleak
