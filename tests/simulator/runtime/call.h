// The frame that each entry point of the simulated cudart runs in.
#pragma once

#include <cuda_runtime_api.h>

#include <type_traits>

#include "driver.h"

namespace simulator {

// Keeps a failure for cudaGetLastError. The two APIs give the same numbers to the errors that can occur here.
cudaError_t report(CUresult result);

template <typename Function, typename... Arguments>
[[gnu::always_inline]] inline cudaError_t call(Function Driver::*function, Arguments... arguments) {
  return report(driver().status != CUDA_SUCCESS ? driver().status : (driver().*function)(arguments...));
}

template <typename Function, typename... Arguments>
[[gnu::always_inline]] inline cudaError_t call_in_context(Function Driver::*function, Arguments... arguments) {
  const CUresult bound = ensure_context();
  return report(bound != CUDA_SUCCESS ? bound : (driver().*function)(arguments...));
}

template <typename T>
cudaError_t give(T* result, std::type_identity_t<T> value) {
  if (result == nullptr) return report(CUDA_ERROR_INVALID_VALUE);
  *result = value;
  return cudaSuccess;
}

inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }
inline CUdeviceptr* address_result(void** pointer) { return reinterpret_cast<CUdeviceptr*>(pointer); }

}  // namespace simulator
