// Which entry of NVML's list of a device's processes is this one. In a container NVML gives the host's pids.
//
// Ours was not there before the process made its context, and has been there ever since. Where that leaves one entry,
// it is the one.
#pragma once

#include "runtime/meters/nvml.h"

namespace gpuleak {

class OwnEntry {
 public:
  void see_before_context(const ProcessList& list);
  void see_with_context(const ProcessList& list);

  // 0 if it is not known.
  uint32_t pid() const { return pid_; }

  // What those hold that cannot be this process.
  uint64_t neighbours_bytes(const ProcessList& list) const;

 private:
  struct Pids {
    std::array<uint32_t, 64> pids;
    size_t count;

    bool holds(uint32_t pid) const;
    void add(uint32_t pid);
  };

  Pids earlier_{}, candidates_{};
  bool has_candidates_ = false;
  std::atomic<uint32_t> pid_;
};

}  // namespace gpuleak
