// The simulated hardware, which the driver, NVML and CUPTI share. Nothing here takes a lock, so NVML can read it
// from any thread and in a forked child.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string>

#include "settings.h"

namespace simulator {

constexpr size_t round_up(size_t value, size_t multiple) { return (value + multiple - 1) / multiple * multiple; }

// A physical GPU, or a MIG instance of one.
struct Gpu {
  int index = 0;
  int instance = -1;
  size_t total_bytes = 0;
  std::atomic<size_t> used_bytes = 0;  // by the process that initialised the driver

  bool is_instance() const { return instance >= 0; }
  std::string name() const;
  std::string pci_bus_id() const;
  std::array<char, 16> uuid() const;
  // "GPU-..." or "MIG-...".
  std::string uuid_text() const;
  // What the other, imaginary process holds by now. It takes only what is free, and gives nothing back.
  size_t neighbour_bytes();
  size_t free_bytes();

 private:
  std::atomic<size_t> neighbour_bytes_ = 0;
};

// The physical GPUs in NVML's order, then their MIG instances.
std::span<Gpu> all_gpus();
std::span<Gpu> physical_gpus();
std::span<Gpu> instances_of(const Gpu& gpu);

// The process that called cuInit, or 0. In a child forked since, it is still the parent.
extern std::atomic<pid_t> driver_process;

enum class MemoryClass { kDevice, kStreamOrdered, kManaged, kPinned, kArray };

struct MemoryEvent {
  bool allocated;
  MemoryClass memory_class;
  uint64_t address;
  size_t bytes;
  int device;
  uint32_t context;
};

struct Observer {
  void (*note)(const MemoryEvent& event);  // runs under the driver's lock
  void (*after_call)();                    // runs outside it
};

extern std::atomic<const Observer*> observer;

}  // namespace simulator
