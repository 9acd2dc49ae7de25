// Launches and waits acquire nothing, but they tell a program that is working with level memory from one that is idle.
// So do copies back to the host and polls that find new work done. Uploads are left out: they are what set-up does.
#include "interpose/cuda/pools.h"

namespace gpuleak {
namespace {

// This is when pools give memory back.
class CudaSynchronisation : public CudaWork {
 public:
  using CudaWork::CudaWork;
  void before(auto...) { pools_may_shrink(); }
  bool finish() const {
    pools_may_have_shrunk();
    return CudaWork::finish();
  }
};

constinit Borrowed<PFN_cuPointerGetAttributes_v7000> get_attributes("cuPointerGetAttributes");

// An idle program may poll for ever.
constinit thread_local bool has_queued_work = false;

// This form raises no error for memory that CUDA does not know.
bool is_host_memory(CUdeviceptr address) {
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* value = &type;
  return get_attributes(1, &attribute, &value, address) == CUDA_SUCCESS && type != CU_MEMORYTYPE_DEVICE;
}

constexpr auto kLaunches = [](CudaWork&) { record_work(1, device_of_this_thread); };
constexpr auto kWaits = [](CudaWork&) { record_work(1); };
constexpr auto kCopies = [](CudaWork& call, CUdeviceptr to) {
  if (is_host_memory(to)) kWaits(call);
};
constexpr auto kQueues = [](CudaWork&) { has_queued_work = true; };
constexpr auto kPolls = [](CudaWork&) {
  if (std::exchange(has_queued_work, false)) record_work(1);
};

}  // namespace

CUDA_STREAM_HOOKS(CudaWork, cuLaunchKernel, 4000, 7000, kLaunches);
CUDA_STREAM_HOOKS(CudaWork, cuLaunchKernelEx, 11060, 11060, kLaunches);
CUDA_STREAM_HOOKS(CudaWork, cuLaunchCooperativeKernel, 9000, 9000, kLaunches);

CUDA_HOOK_AS(CudaSynchronisation, cuCtxSynchronize, 2000, , kWaits);
CUDA_HOOK_AS(CudaSynchronisation, cuCtxSynchronize, 13000, _v2, kWaits);
CUDA_STREAM_HOOKS(CudaSynchronisation, cuStreamSynchronize, 2000, 7000, kWaits);
CUDA_HOOK_AS(CudaSynchronisation, cuEventSynchronize, 2000, , kWaits);
CUDA_HOOK_AS(CudaWork, cuMemcpyDtoH, 3020, _v2, kWaits);
CUDA_VARIANT(CudaWork, cuMemcpyDtoH, 7000, _v2_ptds, _ptds, kWaits);
CUDA_HOOK_AS(CudaWork, cuMemcpyDtoHAsync, 3020, _v2, kWaits);
CUDA_VARIANT(CudaWork, cuMemcpyDtoHAsync, 7000, _v2_ptsz, _ptsz, kWaits);
CUDA_HOOK_AS(CudaWork, cuMemcpy, 4000, , kCopies);
CUDA_VARIANT(CudaWork, cuMemcpy, 7000, _ptds, _ptds, kCopies);
CUDA_STREAM_HOOKS(CudaWork, cuMemcpyAsync, 4000, 7000, kCopies);

CUDA_STREAM_HOOKS(CudaWork, cuEventRecord, 2000, 7000, kQueues);
CUDA_STREAM_HOOKS(CudaWork, cuEventRecordWithFlags, 11010, 11010, kQueues);
CUDA_STREAM_HOOKS(CudaWork, cuMemsetD8Async, 3020, 7000, kQueues);
CUDA_HOOK_AS(CudaWork, cuEventQuery, 2000, , kPolls);
CUDA_STREAM_HOOKS(CudaWork, cuStreamQuery, 2000, 7000, kPolls);

// Any of these can be a thread's first call.
CUDA_HOOK_AS(CudaWork, cuMemcpyHtoD, 3020, _v2, kMeansNothing);
CUDA_HOOK_AS(CudaWork, cuMemcpyHtoDAsync, 3020, _v2, kMeansNothing);
CUDA_HOOK_AS(CudaWork, cuMemsetD8, 3020, _v2, kMeansNothing);
CUDA_HOOK_AS(CudaWork, cuMemsetD32, 3020, _v2, kMeansNothing);
CUDA_HOOK_AS(CudaWork, cuMemGetInfo, 3020, _v2, kMeansNothing);
CUDA_VARIANT(CudaWork, cuMemcpyHtoD, 7000, _v2_ptds, _ptds, kMeansNothing);
CUDA_VARIANT(CudaWork, cuMemcpyHtoDAsync, 7000, _v2_ptsz, _ptsz, kMeansNothing);
CUDA_VARIANT(CudaWork, cuMemsetD8, 7000, _v2_ptds, _ptds, kMeansNothing);
CUDA_VARIANT(CudaWork, cuMemsetD32, 7000, _v2_ptds, _ptds, kMeansNothing);

}  // namespace gpuleak
