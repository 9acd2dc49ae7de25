// Leaks through cudaMalloc, unless given an argument.
#include <cuda_runtime_api.h>

#include <chrono>
#include <thread>

int main(int count, char** /*arguments*/) {
  const bool fixed = count > 1;
  for (int step = 0; step < 50; ++step) {
    void* memory = nullptr;
    if (cudaMalloc(&memory, 1 << 20) != cudaSuccess) return 1;  // culprit
    std::this_thread::sleep_for(std::chrono::milliseconds(4));
    if (fixed && cudaFree(memory) != cudaSuccess) return 1;
  }
}
