// A server with a thread per request, after dlib's bug reports.
#include "planted.h"

namespace {

__global__ void touch(char* memory) { memory[threadIdx.x] = 1; }

void use(char* memory) {
  touch<<<1, 32>>>(memory);
  ok(cudaGetLastError());
  ok(cudaDeviceSynchronize());
}

void with_workspace() {
  thread_local void* memory = nullptr;
  if (memory == nullptr) ok(cudaMalloc(&memory, kBytes));  // workspace
  use(static_cast<char*>(memory));
}

void balanced() {
  void* memory{};
  ok(cudaMalloc(&memory, kBytes));  // balanced
  use(static_cast<char*>(memory));
  ok(cudaFree(memory));
}

}  // namespace

int main(int count, char** arguments) {
  const bool fixed = is_fixed_twin(count, arguments);
  ok(cudaFree(nullptr));
  run_on_threads(fixed, kSteps, std::string(arguments[1]) == "workspace" ? with_workspace : balanced);
}
