// A framework's pool, as the driver sees it. Tests copy this library to the file name of a real one.
#include <cuda.h>

CUresult pool_grow(size_t bytes) {
  static CUcontext context;
  if (context == NULL) {
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
  }
  CUdeviceptr memory = 0;
  const CUresult result = cuMemAlloc(&memory, bytes);
  return result == CUDA_SUCCESS ? cuCtxSynchronize() : result;
}
