// A library that allocates 1 MiB a step on the simulated driver.
#include <cuda.h>
#include <stdlib.h>
#include <unistd.h>

void run_loop(int steps, int leaks) {
  CUcontext context;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) exit(1);
  for (int step = 0; step < steps; ++step) {
    CUdeviceptr memory;
    if (cuMemAlloc(&memory, 1 << 20) != CUDA_SUCCESS) exit(1);  // culprit
    usleep(4000);
    if (!leaks) cuMemFree(memory);
  }
}
