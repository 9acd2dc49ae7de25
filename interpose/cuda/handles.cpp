// Streams, events and code.
#include "interpose/cuda/cuda_call.h"

namespace gpuleak {
namespace {

using enum Resource;

constexpr auto kCreatesLink = [](CudaCall& call, unsigned, CUjit_option*, void**, CUlinkState* out) {
  call.acquire(link_state, *out);
};

}  // namespace

CUDA_HOOK(cuStreamCreate, 2000, , kCreates<stream>);
CUDA_HOOK(cuStreamCreateWithPriority, 5050, , kCreates<stream>);
CUDA_HOOK(cuGreenCtxStreamCreate, 12050, , [](CudaCall& call, CUstream* out, CUgreenCtx context) {
  call.made({.context = word(context), .handle = word(*out), .op = Op::acquire, .resource = stream});
});
CUDA_RELEASE(cuStreamDestroy, 2000, , kDestroys<stream>);
CUDA_RELEASE(cuStreamDestroy, 4000, _v2, kDestroys<stream>);

CUDA_HOOK(cuEventCreate, 2000, , kCreates<event>);
CUDA_HOOK(cuIpcOpenEventHandle, 4010, , kCreates<event>);
CUDA_RELEASE(cuEventDestroy, 2000, , kDestroys<event>);
CUDA_RELEASE(cuEventDestroy, 4000, _v2, kDestroys<event>);

CUDA_HOOK(cuModuleLoad, 2000, , kCreates<module>);
CUDA_HOOK(cuModuleLoadData, 2000, , kCreates<module>);
CUDA_HOOK(cuModuleLoadDataEx, 2010, , kCreates<module>);
CUDA_HOOK(cuModuleLoadFatBinary, 2000, , kCreates<module>);
CUDA_RELEASE(cuModuleUnload, 2000, , kDestroys<module>);
CUDA_HOOK(cuLibraryLoadData, 12000, , kCreates<library>);
CUDA_HOOK(cuLibraryLoadFromFile, 12000, , kCreates<library>);
CUDA_RELEASE(cuLibraryUnload, 12000, , kDestroys<library>);
CUDA_HOOK(cuLinkCreate, 5050, , kCreatesLink);
CUDA_HOOK(cuLinkCreate, 6050, _v2, kCreatesLink);
CUDA_RELEASE(cuLinkDestroy, 5050, , kDestroys<link_state>);

}  // namespace gpuleak
