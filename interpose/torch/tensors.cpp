// PyTorch's caching allocator tells its profiler of every tensor, through a function of libc10's that libc10_cuda
// calls. It does so under the allocator's lock, so events for one address are in order.
#include "interpose/hook/call.h"
#include "runtime/record/this_thread.h"
#include "runtime/record/young_objects.h"

namespace gpuleak {

// c10::Device
struct Device {
  static constexpr int8_t kCuda = 1;
  int8_t type, index;
};

namespace {

using Report = void (*)(void* address, int64_t change, size_t allocated, size_t reserved, Device device);

void record_tensor(const void* real, const void* address, int64_t change, Device device) {
  if (device.type != Device::kCuda || change == 0 || this_thread.busy || !is_recording()) return;
  const OwnWork own_work;
  if (change < 0) {
    if (Event young; take_young(word(address), Resource::tensor, young)) return;
    return record(
        {.handle = word(address), .detail = events_written(), .op = Op::release, .resource = Resource::tensor});
  }
  record_young({.stack = capture_stack("tensor allocation", real),
                .handle = word(address),
                .bytes = static_cast<uint64_t>(change),
                .detail = this_thread.is_capturing,
                .op = Op::acquire,
                .resource = Resource::tensor,
                .device = device.index});
}

}  // namespace

#define TORCH_HOOK(function, symbol)                                                                \
  [[gnu::visibility("default")]] void function(void*, int64_t, size_t, size_t, Device) asm(symbol); \
  void function(void* address, int64_t change, size_t allocated, size_t reserved, Device device) {  \
    static constinit Borrowed<Report> borrowed(symbol);                                             \
    const Report real = borrowed.get();                                                             \
    record_tensor(reinterpret_cast<void*>(real), address, change, device);                          \
    if (real != nullptr) real(address, change, allocated, reserved, device);                        \
  }

TORCH_HOOK(report_memory_usage, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE")
TORCH_HOOK(report_memory_usage_before_2_0, "_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE")

}  // namespace gpuleak
