// The simulated hardware, which the driver, NVML and CUPTI share. Nothing here takes a lock, so NVML can read it
// from any thread and in a forked child.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string>

#include "settings.h"
#include "tenants.h"

namespace simulator {

constexpr size_t round_up(size_t value, size_t multiple) { return (value + multiple - 1) / multiple * multiple; }

// A physical GPU, or a MIG instance of one.
struct Gpu {
  int index = 0;
  int instance = -1;
  size_t total_bytes = 0;

  bool is_instance() const { return instance >= 0; }
  std::string name() const;
  std::string pci_bus_id() const;
  std::array<char, 16> uuid() const;
  // "GPU-..." or "MIG-...".
  std::string uuid_text() const;
  // By the process that initialised the driver.
  std::atomic<size_t>& used_bytes() const;
  // The imaginary processes on this GPU: the steady ones, then the one that grows.
  std::vector<Tenant> neighbours();
  std::vector<Tenant> tenants() const;
  size_t free_bytes();

 private:
  size_t place() const;
  bool has_neighbours() const;
  size_t steady_bytes() const;
  // The growing neighbour takes only what is free, and gives nothing back.
  size_t grown_bytes();

  std::atomic<size_t> grown_bytes_ = 0;
};

// The physical GPUs in NVML's order, then their MIG instances.
std::span<Gpu> all_gpus();
std::span<Gpu> physical_gpus();
std::span<Gpu> instances_of(const Gpu& gpu);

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
