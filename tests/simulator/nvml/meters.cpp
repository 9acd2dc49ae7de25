// How much of a device is in use, and by which process.
#include <algorithm>
#include <chrono>
#include <climits>
#include <thread>

#include "session.h"

using namespace simulator;
using namespace simulator::nvml;

namespace {

// Both lie above any pid_max, so that they never name a real process.
constexpr unsigned kNeighbourPid = 5'000'000;
constexpr unsigned kHostPidOffset = 6'000'000;

enum class List { kCompute, kGraphics };

size_t in_steps(size_t bytes) { return round_up(bytes, settings().meter_step); }

template <typename Query>
nvmlReturn_t read_meter(nvmlDevice_t device, const void* result, const Query& query) {
  return query_device(device, result, [&](Gpu& gpu) {
    std::this_thread::sleep_for(std::chrono::milliseconds(settings().nvml_delay_ms));
    // Under MIG, only a privileged caller may ask about the whole GPU.
    return instances_of(gpu).empty() ? query(gpu) : NVML_ERROR_NO_PERMISSION;
  });
}

template <typename Memory>
nvmlReturn_t fill_in_memory(Gpu& gpu, Memory& memory) {
  memory.total = gpu.total_bytes;
  memory.used = std::min(gpu.total_bytes, in_steps(gpu.used_bytes) + in_steps(gpu.neighbour_bytes()));
  memory.free = memory.total - memory.used;
  return NVML_SUCCESS;
}

template <typename Process>
Process describe(const Gpu& gpu, unsigned pid, size_t bytes) {
  Process process{pid, in_steps(bytes)};
  const ProcessFigure figure = settings().process_figure;
  if (figure == ProcessFigure::kHostPids) process.pid += kHostPidOffset;
  if (figure == ProcessFigure::kZero) process.usedGpuMemory = 0;
  if (figure == ProcessFigure::kUnknown) process.usedGpuMemory = ULLONG_MAX;
  if constexpr (requires { process.gpuInstanceId; }) {
    process.gpuInstanceId = gpu.is_instance() ? gpu.instance : UINT_MAX;
    process.computeInstanceId = gpu.is_instance() ? 0 : UINT_MAX;
  }
  return process;
}

template <typename Process>
nvmlReturn_t list_processes(nvmlDevice_t device, unsigned* count, Process* processes, List list) {
  return read_meter(device, count, [&](Gpu& gpu) {
    if (settings().process_figure == ProcessFigure::kUnsupported) return NVML_ERROR_NOT_SUPPORTED;
    std::array<Process, 2> running{};
    unsigned found = 0;
    if (const size_t bytes = gpu.neighbour_bytes(); bytes != 0 && list == List::kCompute) {
      running[found++] = describe<Process>(gpu, kNeighbourPid, bytes);
    }
    if (const size_t bytes = gpu.used_bytes; bytes != 0 && (list == List::kCompute || settings().in_graphics_list)) {
      running[found++] = describe<Process>(gpu, driver_process, bytes);
    }
    const unsigned room = *count;
    *count = found;
    if (found > room) return NVML_ERROR_INSUFFICIENT_SIZE;
    if (processes == nullptr && room != 0) return NVML_ERROR_INVALID_ARGUMENT;
    std::copy_n(running.begin(), found, processes);
    return NVML_SUCCESS;
  });
}

}  // namespace

#define PROCESS_LISTS(suffix, Process)                                                                             \
  nvmlReturn_t nvmlDeviceGetComputeRunningProcesses##suffix(nvmlDevice_t device, unsigned* count, Process* out) {  \
    return list_processes(device, count, out, List::kCompute);                                                     \
  }                                                                                                                \
  nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses##suffix(nvmlDevice_t device, unsigned* count, Process* out) { \
    return list_processes(device, count, out, List::kGraphics);                                                    \
  }

extern "C" {

PROCESS_LISTS(, nvmlProcessInfo_v1_t)
PROCESS_LISTS(_v2, nvmlProcessInfo_v2_t)
PROCESS_LISTS(_v3, nvmlProcessInfo_v2_t)

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  return read_meter(device, memory, [&](Gpu& gpu) { return fill_in_memory(gpu, *memory); });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  return read_meter(device, memory, [&](Gpu& gpu) {
    if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    memory->reserved = 0;
    return fill_in_memory(gpu, *memory);
  });
}

}  // extern "C"
