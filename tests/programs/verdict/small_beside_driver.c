// Forgets 512 bytes in each step, and launches a kernel, for which the driver may keep far more.
#define WITH_CUDA
#include "common.h"

OWN_FRAME static void known_leak(void) {
  CUdeviceptr forgotten;
  MUST(!cuMemAlloc(&forgotten, 512));
}

int main(void) {
  CUmodule module;
  CUfunction kernel;
  open_cuda();
  MUST(!cuModuleLoadData(&module, "") && !cuModuleGetFunction(&kernel, module, "step"));
  for (int step = 0; step < 150; step++, usleep(5000)) {
    known_leak();
    MUST(!cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
  }
}
