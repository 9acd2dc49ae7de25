// NVIDIA's own cudart looks up all of its driver functions, then fails on the simulated driver. Prints how.
#include <cuda_runtime_api.h>

#include <cstdio>

int main() {
  void* memory = nullptr;
  std::puts(cudaGetErrorName(cudaMalloc(&memory, 4096)));
}
