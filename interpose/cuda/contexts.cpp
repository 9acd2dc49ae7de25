// Contexts of every kind: created, primary and green.
#include "interpose/cuda/cuda_call.h"

namespace gpuleak {
namespace {

using enum Resource;

// Release and reset name a primary context by its device.
std::array<std::atomic<uint64_t>, 128> primary_contexts;
std::atomic<uint64_t>& primary_of(CUdevice device) { return primary_contexts[device % primary_contexts.size()]; }

constinit Borrowed<PFN_cuDevicePrimaryCtxGetState_v7000> get_state("cuDevicePrimaryCtxGetState");

// The driver is asked, because libraries inside it hold references that we never see.
constexpr auto kReleasesPrimary = [](CudaCall& call, CUdevice device) {
  unsigned flags = 0;
  int active = 0;
  const auto ask = get_state.get();
  const bool answered = ask != nullptr && ask(device, &flags, &active) == CUDA_SUCCESS;
  call.end(!answered ? Op::release : active != 0 ? Op::release_shared : Op::destroy, cuda_context, primary_of(device));
};
constexpr auto kResetsPrimary = [](CudaCall& call, CUdevice device) {
  call.end(Op::clear, cuda_context, primary_of(device));
};
constexpr auto kDestroysContext = [](CudaRelease& call, auto context) {
  call.release(cuda_context, context, Op::destroy);
};

void made_on(CudaCall& call, Op op, uint64_t context, CUdevice device) {
  call.made({.handle = context, .op = op, .resource = cuda_context, .device = static_cast<int8_t>(device)});
}

}  // namespace

// The audit takes a driver that was initialised without this row as proof that calls went past us.
CUDA_HOOK(cuInit, 2000, , [](CudaCall&) {});

CUDA_HOOK(cuCtxCreate, 2000, , kCreates<cuda_context>);
CUDA_HOOK(cuCtxCreate, 3020, _v2, kCreates<cuda_context>);
CUDA_HOOK(cuCtxCreate, 11040, _v3, kCreates<cuda_context>);
CUDA_HOOK(cuCtxCreate, 12050, _v4, kCreates<cuda_context>);
CUDA_RELEASE(cuCtxDestroy, 2000, , kDestroysContext);
CUDA_RELEASE(cuCtxDestroy, 4000, _v2, kDestroysContext);
CUDA_HOOK(cuCtxAttach, 2000, , [](CudaCall& call, CUcontext* out) { call.retain(cuda_context, *out); });
CUDA_RELEASE(cuCtxDetach, 2000, , kDestroys<cuda_context>);

CUDA_HOOK(cuDevicePrimaryCtxRetain, 7000, , [](CudaCall& call, CUcontext* out, CUdevice device) {
  made_on(call, Op::retain, primary_of(device) = word(*out), device);
});
CUDA_HOOK(cuDevicePrimaryCtxRelease, 7000, , kReleasesPrimary);
CUDA_HOOK(cuDevicePrimaryCtxRelease, 11000, _v2, kReleasesPrimary);
CUDA_HOOK(cuDevicePrimaryCtxReset, 7000, , kResetsPrimary);
CUDA_HOOK(cuDevicePrimaryCtxReset, 11000, _v2, kResetsPrimary);

CUDA_HOOK(cuGreenCtxCreate, 12040, , [](CudaCall& call, CUgreenCtx* out, CUdevResourceDesc, CUdevice device) {
  made_on(call, Op::acquire, word(*out), device);
});
CUDA_RELEASE(cuGreenCtxDestroy, 12040, , kDestroysContext);

}  // namespace gpuleak
