// cuBLASLt: descriptors hold nothing, there is always one algorithm, and a product is a kernel that does nothing.
// Arguments that are not read are left undeclared or untyped.
#include <cstring>

#include "driver.h"

using namespace simulator;

namespace {

enum Status { kSuccess = 0, kExecutionFailed = 13 };

constexpr size_t kHeuristicResultBytes = 96;  // sizeof(cublasLtMatmulHeuristicResult_t)

char any_descriptor;

}  // namespace

#define DESCRIPTOR(type)                             \
  int cublasLt##type##Create(void** created) {       \
    *created = &any_descriptor;                      \
    return kSuccess;                                 \
  }                                                  \
  int cublasLt##type##Destroy() { return kSuccess; } \
  int cublasLt##type##SetAttribute() { return kSuccess; }

extern "C" {

DESCRIPTOR(MatmulDesc)
DESCRIPTOR(MatmulPreference)
DESCRIPTOR(MatrixLayout)

int cublasLtCreate(void** handle) { return cublasLtMatmulDescCreate(handle); }
int cublasLtDestroy() { return kSuccess; }

size_t cublasLtGetVersion() { return 130000; }

int cublasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*, void*, int /*wanted*/, void* results,
                                   int* found) {
  std::memset(results, 0, kHeuristicResultBytes);
  *found = 1;
  return kSuccess;
}

int cublasLtMatmul(void*, void*, void*, void*, void*, void*, void*, void*, void*, void*, void*, void*, void*, void*,
                   size_t /*workspace_bytes*/, CUstream stream) {
  const bool launched = ensure_context() == CUDA_SUCCESS && launch_nothing(&any_descriptor, stream) == CUDA_SUCCESS;
  return launched ? kSuccess : kExecutionFailed;
}

}  // extern "C"
