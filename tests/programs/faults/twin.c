#include <cuda.h>

// Sites at one line of the source would be reported as one.
#line TWIN_LINE
int leak(size_t bytes) {
  CUdeviceptr memory;
  return cuMemAlloc(&memory, bytes) == CUDA_SUCCESS;
}
