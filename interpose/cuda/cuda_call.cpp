#include "interpose/cuda/cuda_call.h"

#include <bit>

#include "interpose/cupti/cross_check.h"

namespace gpuleak {
namespace {

constinit Borrowed<PFN_cuCtxGetCurrent_v4000> get_current("cuCtxGetCurrent");
constinit Borrowed<PFN_cuCtxGetDevice_v2000> get_device("cuCtxGetDevice");

constinit Borrowed<PFN_cuDeviceGetUuid_v11040> get_uuid("cuDeviceGetUuid_v2"), get_uuid_without_mig("cuDeviceGetUuid");

void meter(int8_t device) {
  if (device == kNoDevice || is_watched(device)) return;
  CUuuid uuid{};
  const auto get = get_uuid.get() != nullptr ? get_uuid.get() : get_uuid_without_mig.get();
  if (get != nullptr) get(&uuid, device);
  watch_cuda_device(device, std::bit_cast<Uuid>(uuid));
}

uint64_t current_context() {
  CUcontext context = nullptr;
  const auto get = get_current.get();
  return get != nullptr && get(&context) == CUDA_SUCCESS ? word(context) : 0;
}

std::atomic<uint32_t> teardowns;

int8_t device_of_current(uint64_t context) {
  static constinit thread_local struct {
    uint64_t context;
    uint32_t teardowns;
    int8_t device;
  } last{};
  const uint32_t now = teardowns.load(std::memory_order_acquire);
  if (last.context == context && last.teardowns == now) return last.device;
  CUdevice device = 0;
  const auto get = get_device.get();
  if (get == nullptr || get(&device) != CUDA_SUCCESS) return kNoDevice;
  last = {context, now, static_cast<int8_t>(device)};
  return last.device;
}

}  // namespace

void forget_devices_of_contexts() { ++teardowns; }

void CudaCall::made(Event event) {
  if (event.context == 0) event.context = current_context();
  if (event.device == kNoDevice && event.context != 0) event.device = device_of_current(event.context);
  if (!has(event.resource, kInternal)) event.stack = stack();
  const bool is_plain_memory = event.resource == Resource::device_memory || event.resource == Resource::pooled_memory;
  if (event.op == Op::acquire && is_plain_memory) {
    record_young(event);
  } else {
    record(event);
  }
  if (event.op != Op::failed_allocation) meter(event.device);
  if (event.op == Op::acquire && has(event.resource, kSized)) expect_from_cupti(event.handle);
}

void CudaCall::after_call() {
  const OwnWork own_work;
  if (probe_.is_active()) probe_.end(stack(), device_of_current(current_context()));
  if (is_meter_starved()) read_meters_now();
  if (this_thread.used_cuda || result != CUDA_SUCCESS || current_context() == 0) return;
  this_thread.used_cuda = true;
  claim_lane();
  made({.op = Op::first_use, .resource = Resource::device_memory});
}

// A stack is most of an event's cost, and is shown only for the releases that can be deferred or be a misuse.
void CudaCall::end(Op op, Resource resource, uint64_t handle, uint64_t bytes) {
  const bool shown = resource == Resource::physical_memory || resource == Resource::graphics_resource;
  record({.stack = shown ? stack() : 0,
          .context = has(resource, kScoped) ? current_context() : 0,
          .handle = handle,
          .bytes = bytes,
          .detail = began(),
          .op = op,
          .resource = resource});
}

void CudaCall::misuse(Resource resource, Misuse misuse) {
  made({.detail = static_cast<uint32_t>(misuse), .op = Op::misuse, .resource = resource});
}

}  // namespace gpuleak
