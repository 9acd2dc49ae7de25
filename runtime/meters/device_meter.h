// Reads what nvidia-smi would show, on a thread that starts once the program has used a GPU.
#pragma once

#include <atomic>
#include <span>

#include "runtime/meters/nvml.h"
#include "runtime/record/this_thread.h"

namespace gpuleak {

bool is_watched(int8_t device);
void watch_cuda_device(int8_t device, const Uuid& uuid);
void watch_graphics();

struct MeterSignals {
  std::atomic<bool> running, growing, starved;
  struct alignas(64) Calls {
    std::atomic<uint32_t> begun, ended;
  };
  std::array<Calls, kLanes> calls;
};
extern MeterSignals meter_signals;

inline bool is_meter_growing() { return meter_signals.growing.load(std::memory_order_relaxed); }

// A program that is always inside an allocation or a release has to take the readings between its own calls.
inline bool is_meter_starved() { return meter_signals.starved.load(std::memory_order_relaxed); }
void read_meters_now();

// Lasts from before a call that changes device memory until its event is in the trace.
class Unsettling {
 public:
  // Counted even before the meter runs: its first reading, which is taken as the context's cost, may fall in this call.
  Unsettling() : lane_(this_thread.lane) { count(meter_signals.calls[lane_].begun); }
  Unsettling(const Unsettling&) = delete;
  Unsettling& operator=(const Unsettling&) = delete;
  ~Unsettling() { count(meter_signals.calls[lane_].ended); }

 private:
  void count(std::atomic<uint32_t>& counter) const {
    if (lane_ == kSharedLane) {
      ++counter;
    } else {
      counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    }
  }

  uint8_t lane_;
};

// For probes: the process's figure, or failing that the device's, of each device whose figure is growing.
struct Figure {
  int8_t device;
  bool is_device_wide;
  uint64_t bytes;
};
size_t read_growing_figures(std::span<Figure> figures);

}  // namespace gpuleak
