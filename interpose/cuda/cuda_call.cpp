#include "interpose/cuda/cuda_call.h"

namespace gpuleak {
namespace {

constinit Borrowed<PFN_cuCtxGetCurrent_v4000> get_current("cuCtxGetCurrent");
constinit Borrowed<PFN_cuCtxGetDevice_v2000> get_device("cuCtxGetDevice");

uint64_t current_context() {
  CUcontext context = nullptr;
  const auto get = get_current.get();
  return get != nullptr && get(&context) == CUDA_SUCCESS ? word(context) : 0;
}

int8_t current_device() {
  CUdevice device = 0;
  const auto get = get_device.get();
  return get != nullptr && get(&device) == CUDA_SUCCESS ? static_cast<int8_t>(device) : kNoDevice;
}

}  // namespace

void CudaCall::made(Event event) {
  if (event.context == 0) event.context = current_context();
  if (event.device == kNoDevice && event.context != 0) event.device = current_device();
  if (!has(event.resource, kInternal)) event.stack = stack();
  record(event);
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
