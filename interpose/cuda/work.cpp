// Launches and waits acquire nothing, but they tell a program that is working with level memory from one that is idle.
// Uploads are left out: they are what set-up does.
#include "interpose/cuda/cuda_call.h"
#include "runtime/support/system.h"

namespace gpuleak {
namespace {

class CudaWait : public CudaWork {
 public:
  using CudaWork::CudaWork;
  uint32_t milliseconds() const { return (clock_ns(CLOCK_MONOTONIC_COARSE) - started_) / 1'000'000; }

 private:
  uint64_t started_ = clock_ns(CLOCK_MONOTONIC_COARSE);
};

constexpr auto kLaunches = [](CudaWork&) { record_work(1); };
constexpr auto kWaits = [](CudaWait& call) { record_work(1 + call.milliseconds()); };

}  // namespace

CUDA_STREAM_HOOKS(CudaWork, cuLaunchKernel, 4000, 7000, kLaunches);
CUDA_STREAM_HOOKS(CudaWork, cuLaunchKernelEx, 11060, 11060, kLaunches);
CUDA_STREAM_HOOKS(CudaWork, cuLaunchCooperativeKernel, 9000, 9000, kLaunches);
CUDA_STREAM_HOOKS(CudaWork, cuGraphLaunch, 10000, 10000, kLaunches);

CUDA_HOOK_AS(CudaWait, cuCtxSynchronize, 2000, , kWaits);
CUDA_HOOK_AS(CudaWait, cuCtxSynchronize, 13000, _v2, kWaits);
CUDA_STREAM_HOOKS(CudaWait, cuStreamSynchronize, 2000, 7000, kWaits);
CUDA_HOOK_AS(CudaWait, cuEventSynchronize, 2000, , kWaits);
CUDA_HOOK_AS(CudaWait, cuMemcpyDtoH, 3020, _v2, kWaits);
CUDA_VARIANT(CudaWait, cuMemcpyDtoH, 7000, _v2_ptds, _ptds, kWaits);

// Any of these can be a thread's first call.
CUDA_STREAM_HOOKS(CudaWork, cuMemcpyAsync, 4000, 7000, kMeansNothing);
CUDA_STREAM_HOOKS(CudaWork, cuMemsetD8Async, 3020, 7000, kMeansNothing);
CUDA_STREAM_HOOKS(CudaWork, cuEventRecord, 2000, 7000, kMeansNothing);
CUDA_HOOK_AS(CudaWork, cuMemcpy, 4000, , kMeansNothing);
CUDA_HOOK_AS(CudaWork, cuMemcpyHtoD, 3020, _v2, kMeansNothing);
CUDA_HOOK_AS(CudaWork, cuMemcpyHtoDAsync, 3020, _v2, kMeansNothing);
CUDA_HOOK_AS(CudaWork, cuMemsetD8, 3020, _v2, kMeansNothing);
CUDA_HOOK_AS(CudaWork, cuMemsetD32, 3020, _v2, kMeansNothing);
CUDA_HOOK_AS(CudaWork, cuMemGetInfo, 3020, _v2, kMeansNothing);
CUDA_VARIANT(CudaWork, cuMemcpy, 7000, _ptds, _ptds, kMeansNothing);
CUDA_VARIANT(CudaWork, cuMemcpyHtoD, 7000, _v2_ptds, _ptds, kMeansNothing);
CUDA_VARIANT(CudaWork, cuMemcpyHtoDAsync, 7000, _v2_ptsz, _ptsz, kMeansNothing);
CUDA_VARIANT(CudaWork, cuMemsetD8, 7000, _v2_ptds, _ptds, kMeansNothing);
CUDA_VARIANT(CudaWork, cuMemsetD32, 7000, _v2_ptds, _ptds, kMeansNothing);

}  // namespace gpuleak
