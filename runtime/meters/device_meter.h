// Reads what nvidia-smi would show, on a thread that starts once the program uses a GPU.
#pragma once

#include <atomic>
#include <span>

#include "runtime/meters/nvml.h"

namespace gpuleak {

void start_meter();

bool is_watched(int8_t device);
void watch_cuda_device(int8_t device, const Uuid& uuid);
void watch_graphics();

// Call it just before the first context on a device is made. It gives the meter a few milliseconds to see who is there.
void expect_context(int8_t device, const Uuid& uuid);

inline std::atomic<bool> meter_is_growing;
inline bool is_meter_growing() { return meter_is_growing.load(std::memory_order_relaxed); }

// For probes, which the program waits for: a figure of each growing device, if one is quick to read.
struct Figure {
  int8_t device;
  bool is_device_wide;
  uint64_t bytes;
};
size_t read_growing_figures(std::span<Figure> figures);

}  // namespace gpuleak
