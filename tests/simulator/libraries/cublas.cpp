// cuBLAS: a handle holds a little device memory, and each product is a kernel that does nothing. The build does not
// need cuBLAS's headers, so statuses and modes are plain ints, and arguments that are not read are left undeclared.
#include "driver.h"

using namespace simulator;

namespace {

enum Status { kSuccess = 0, kNotInitialised = 1, kAllocationFailed = 3, kExecutionFailed = 13 };

constexpr size_t kHandleBytes = 128 << 10;

struct Handle {
  CUdeviceptr memory = 0;
  CUstream stream = nullptr;
  int math_mode = 0;
  int pointer_mode = 0;
};

Status compute(const Handle* handle) {
  const bool launched = ensure_context() == CUDA_SUCCESS && launch_nothing(handle, handle->stream) == CUDA_SUCCESS;
  return launched ? kSuccess : kExecutionFailed;
}

template <typename T>
Status set(T& destination, T value) {
  destination = value;
  return kSuccess;
}

}  // namespace

#define OPERATION(name) \
  int cublas##name(void* handle) { return compute(static_cast<Handle*>(handle)); }
#define IN_EACH_TYPE(name) OPERATION(S##name) OPERATION(D##name) OPERATION(C##name) OPERATION(Z##name)

#define SETTING(setter, getter, member)                       \
  int setter(void* handle, decltype(Handle::member) value) {  \
    return set(static_cast<Handle*>(handle)->member, value);  \
  }                                                           \
  int getter(void* handle, decltype(Handle::member)* value) { \
    return set(*value, static_cast<Handle*>(handle)->member); \
  }

extern "C" {

int cublasCreate_v2(void** handle) {
  if (ensure_context() != CUDA_SUCCESS) return kNotInitialised;
  CUdeviceptr memory = 0;
  if (driver().cuMemAlloc(&memory, kHandleBytes) != CUDA_SUCCESS) return kAllocationFailed;
  *handle = new Handle{memory};
  return kSuccess;
}

int cublasDestroy_v2(void* handle) {
  if (handle == nullptr) return kNotInitialised;
  driver().cuMemFree(static_cast<Handle*>(handle)->memory);
  delete static_cast<Handle*>(handle);
  return kSuccess;
}

int cublasSetWorkspace_v2() { return kSuccess; }

int cublasSetSmCountTarget() { return kSuccess; }

SETTING(cublasSetStream_v2, cublasGetStream_v2, stream)
SETTING(cublasSetMathMode, cublasGetMathMode, math_mode)
SETTING(cublasSetPointerMode_v2, cublasGetPointerMode_v2, pointer_mode)

IN_EACH_TYPE(gemm_v2)
IN_EACH_TYPE(gemv_v2)
IN_EACH_TYPE(gemmStridedBatched)
OPERATION(Sdot_v2)
OPERATION(Ddot_v2)
OPERATION(DotEx)
OPERATION(SgemmEx)
OPERATION(GemmEx)
OPERATION(GemmStridedBatchedEx)

}  // extern "C"
