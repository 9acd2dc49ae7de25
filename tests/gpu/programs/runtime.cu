// Leaks through the CUDA runtime API. Each line that acquires is marked with its case's name.
#include "planted.h"

namespace {

__global__ void touch(char* memory) { memory[threadIdx.x] = 1; }

void use(void* memory) {
  touch<<<1, 32>>>(static_cast<char*>(memory));
  ok(cudaGetLastError());
  ok(cudaDeviceSynchronize());
}

Release device() {
  void* memory{};
  ok(cudaMalloc(&memory, kBytes));  // device
  use(memory);
  return [=] { ok(cudaFree(memory)); };
}

Release pitched() {
  void* memory{};
  size_t pitch = 0;
  ok(cudaMallocPitch(&memory, &pitch, 4096, kBytes / 4096));  // pitched
  use(memory);
  return [=] { ok(cudaFree(memory)); };
}

Release managed() {
  void* memory{};
  ok(cudaMallocManaged(&memory, kBytes));  // managed
  use(memory);
  return [=] { ok(cudaFree(memory)); };
}

Release pinned() {
  void* memory{};
  ok(cudaHostAlloc(&memory, kBytes, cudaHostAllocDefault));  // pinned
  return [=] { ok(cudaFreeHost(memory)); };
}

Release ordered() {
  void* memory{};
  ok(cudaMallocAsync(&memory, kBytes, nullptr));  // ordered
  use(memory);
  return [=] { ok(cudaFreeAsync(memory, nullptr)); };
}

Release array() {
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaArray_t texels{};
  ok(cudaMallocArray(&texels, &format, 1024, 1024));  // array
  return [=] { ok(cudaFreeArray(texels)); };
}

Release stream() {
  cudaStream_t queue{};
  ok(cudaStreamCreate(&queue));  // stream
  return [=] { ok(cudaStreamDestroy(queue)); };
}

Release event() {
  cudaEvent_t moment{};
  ok(cudaEventCreate(&moment));  // event
  return [=] { ok(cudaEventDestroy(moment)); };
}

Release graph() {
  cudaGraph_t work{};
  ok(cudaGraphCreate(&work, 0));  // graph
  return [=] { ok(cudaGraphDestroy(work)); };
}

}  // namespace

int main(int count, char** arguments) {
  const Cases cases{{"device", device}, {"pitched", pitched}, {"managed", managed},
                    {"pinned", pinned}, {"ordered", ordered}, {"array", array},
                    {"stream", stream}, {"event", event},     {"graph", graph}};
  run_case(cases, count, arguments);
}
