// What the simulated driver offers beyond the CUDA driver API. Usable from C.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct SimulatedCudaBook {
  const char* resource;  // as gpuleak's reports name it
  uint64_t objects;
  uint64_t bytes;  // as requested, without padding; 0 for a resource that has no size
};

// Fills in what is live of the index-th resource. Returns 0 once the index is past the last one.
int simulated_cuda_book(unsigned index, struct SimulatedCudaBook* book);

// What this process takes of a device, contexts included: the figure behind cuMemGetInfo.
uint64_t simulated_cuda_used_bytes(int device);

// cuMemAlloc and cuMemFree by a way that no hook sees, as NVIDIA's own libraries have. NVML and CUPTI do see it.
// Both return a CUresult.
int simulated_cuda_private_alloc(unsigned long long* pointer, uint64_t bytes);
int simulated_cuda_private_free(unsigned long long pointer);

// The start of a CUipcMemHandle. A test fills one in to stand for memory that another process exported.
struct SimulatedIpcHandle {
  uint64_t process;
  uint64_t serial;
  uint64_t bytes;
};

#ifdef __cplusplus
}
#endif
