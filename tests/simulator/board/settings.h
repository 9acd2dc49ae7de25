// The SIMULATED_CUDA_* switches, read once. docs/simulator.md describes each.
#pragma once

#include <cstddef>

namespace simulator {

// What NVML says of each process.
enum class ProcessFigure { kRight, kHostPids, kZero, kUnknown, kUnsupported };

struct Settings {
  int devices;
  int mig_instances;
  size_t device_bytes;
  size_t context_bytes;
  size_t address_space;
  size_t copy_limit;
  bool future;

  size_t hidden_per_thread;
  size_t hidden_per_interop_thread;
  size_t hidden_per_module;
  size_t hidden_per_launch;

  size_t neighbour_bytes_per_second;
  int neighbour_device;

  ProcessFigure process_figure;
  bool in_graphics_list;
  size_t meter_step;
  size_t nvml_delay_ms;
  bool nvml_broken;

  bool cupti_taken;
  bool cupti_broken;
  size_t cupti_drop_every;

  int driver_version() const { return future ? 14000 : 13000; }
};

const Settings& settings();

}  // namespace simulator
