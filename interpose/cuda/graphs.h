// While a stream is captured, an allocation or a free only adds a node to a graph.
#pragma once

#include "interpose/cuda/cuda_call.h"

namespace gpuleak {

// What the null stream means to a row or to its twin for the per-thread default stream.
template <bool kPerThread>
CUstream meant(CUstream stream) {
  return stream == nullptr && kPerThread ? CU_STREAM_PER_THREAD : stream;
}

bool is_capturing(CUstream stream);

// Whether any graph of this process has had a node that allocates.
bool has_memory_nodes();

// With 0 bytes, the node frees.
void capture_memory_node(CudaCall& call, CUstream stream, CUdeviceptr address, uint64_t bytes);

}  // namespace gpuleak
