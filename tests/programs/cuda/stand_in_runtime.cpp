// cudaMalloc and cudaFree with the shape that they have in cudart: a public name over frames that mean nothing.
#include <cuda.h>
#include <cuda_runtime_api.h>

namespace {

cudaError_t translated(CUresult result) { return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorUnknown; }

CUresult enter_primary_context() {
  static CUcontext context = nullptr;
  if (context == nullptr && cuInit(0) == CUDA_SUCCESS) cuDevicePrimaryCtxRetain(&context, 0);
  return cuCtxSetCurrent(context);
}

[[gnu::noinline]] CUresult internal_allocate(void** memory, size_t bytes) {
  CUdeviceptr address = 0;
  CUresult result = enter_primary_context();
  if (result == CUDA_SUCCESS) result = cuMemAlloc(&address, bytes);
  *memory = reinterpret_cast<void*>(address);
  return result;
}

}  // namespace

cudaError_t cudaMalloc(void** memory, size_t bytes) { return translated(internal_allocate(memory, bytes)); }

cudaError_t cudaFree(void* memory) { return translated(cuMemFree(reinterpret_cast<CUdeviceptr>(memory))); }
