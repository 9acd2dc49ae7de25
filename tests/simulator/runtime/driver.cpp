#include "driver.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <mutex>

namespace simulator {
namespace {

constexpr int kMostDevices = 64;

std::mutex retaining;
std::array<std::atomic<CUcontext>, kMostDevices> primary_contexts;

Driver load() {
  Driver loaded{.status = CUDA_ERROR_STUB_LIBRARY};
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return loaded;
  const auto resolve = reinterpret_cast<PFN_cuGetProcAddress_v12000>(dlsym(library, "cuGetProcAddress_v2"));
  if (resolve == nullptr) return loaded;
#define RESOLVE(name, version)                                                                           \
  resolve(#name, reinterpret_cast<void**>(&loaded.name), version, CU_GET_PROC_ADDRESS_DEFAULT, nullptr); \
  if (loaded.name == nullptr) return loaded;
  DRIVER_FUNCTIONS(RESOLVE)
#undef RESOLVE
  loaded.status = loaded.cuInit(0);
  return loaded;
}

CUresult retain_once(int device) {
  if (primary_contexts[device] != nullptr) return CUDA_SUCCESS;
  const std::lock_guard lock(retaining);
  if (primary_contexts[device] != nullptr) return CUDA_SUCCESS;
  CUcontext context = nullptr;
  const CUresult result = driver().cuDevicePrimaryCtxRetain(&context, device);
  primary_contexts[device] = context;
  return result;
}

}  // namespace

const Driver& driver() {
  static const Driver loaded = load();
  return loaded;
}

CUresult select_device(int device) {
  if (driver().status != CUDA_SUCCESS) return driver().status;
  if (device < 0 || device >= kMostDevices) return CUDA_ERROR_INVALID_DEVICE;
  if (const CUresult result = retain_once(device)) return result;
  return driver().cuCtxSetCurrent(primary_contexts[device]);
}

CUresult ensure_context() {
  if (driver().status != CUDA_SUCCESS) return driver().status;
  CUcontext current = nullptr;
  if (const CUresult result = driver().cuCtxGetCurrent(&current)) return result;
  return current != nullptr ? CUDA_SUCCESS : select_device(0);
}

CUresult launch_nothing(const void* kernel, CUstream stream) {
  const auto function = static_cast<CUfunction>(const_cast<void*>(kernel));
  return driver().cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
}

}  // namespace simulator
