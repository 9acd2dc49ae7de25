// A libcuda.so.1 that only hands out addresses. It has no lock and no heap, so all that threads share is the tracer's.
#include <cuda.h>
#include <stdatomic.h>

enum { kContext = 0x1000, kBlocksPerThread = 4 };
static _Thread_local CUcontext current;
static _Thread_local CUdeviceptr first, handed_out;
static atomic_ullong threads;

CUresult cuInit(unsigned flags) { return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = (CUcontext)kContext;
  return device == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) { return cuDeviceGet(device, 0); }

CUresult cuMemAlloc_v2(CUdeviceptr* block, size_t bytes) {
  if (first == 0) first = ++threads << 32;
  *block = first + ((handed_out++ % kBlocksPerThread) << 24);
  return bytes != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemFree_v2(CUdeviceptr block) { return block != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }
