// The calls that nvcc generates (crt/host_runtime.h and crt/device_functions.h declare them), and launches. As with
// lazy loading, a program's image is loaded when one of its kernels first runs.
#include <mutex>
#include <unordered_map>

#include "call.h"

using namespace simulator;

namespace {

struct Image {
  const void* code;
  CUlibrary library = nullptr;
};

struct Registry {
  std::mutex mutex;
  std::unordered_map<const void*, Image*> image_of_kernel;
};

Registry& registry() {
  // Never destroyed: images are unregistered by exit handlers.
  static Registry& only = *new Registry;
  return only;
}

CUresult load_image_of(const void* kernel) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().image_of_kernel.find(kernel);
  if (found == registry().image_of_kernel.end() || found->second->library != nullptr) return CUDA_SUCCESS;
  Image& image = *found->second;
  return driver().cuLibraryLoadData(&image.library, image.code, nullptr, nullptr, 0, nullptr, nullptr, 0);
}

cudaError_t launch(const void* kernel, cudaStream_t stream) {
  if (const CUresult result = ensure_context()) return report(result);
  if (const CUresult result = load_image_of(kernel)) return report(result);
  return report(launch_nothing(kernel, stream));
}

thread_local cudaStream_t configured_stream = nullptr;

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void* code) { return reinterpret_cast<void**>(new Image{code}); }

void __cudaRegisterFatBinaryEnd(void** /*image*/) {}

// The Image stays, because the registry still points to it.
void __cudaUnregisterFatBinary(void** handle) {
  Image& image = *reinterpret_cast<Image*>(handle);
  if (image.library != nullptr) driver().cuLibraryUnload(image.library);
  image.library = nullptr;
}

void __cudaRegisterFunction(void** image, const char* kernel, ...) {
  const std::lock_guard lock(registry().mutex);
  registry().image_of_kernel[kernel] = reinterpret_cast<Image*>(image);
}

void __cudaRegisterVar(void** /*image*/, ...) {}

char __cudaInitModule(void** /*image*/) { return 1; }

unsigned __cudaPushCallConfiguration(dim3 /*grid*/, dim3 /*block*/, size_t /*shared_bytes*/, cudaStream_t stream) {
  configured_stream = stream;
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* /*grid*/, dim3* /*block*/, size_t* shared_bytes, void* stream) {
  *shared_bytes = 0;
  return give(static_cast<cudaStream_t*>(stream), configured_stream);
}

cudaError_t __cudaGetKernel(cudaKernel_t* handle, const void* kernel) {
  return give(handle, static_cast<cudaKernel_t>(const_cast<void*>(kernel)));
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3, dim3, void**, size_t, cudaStream_t stream) {
  return launch(kernel, stream);
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3, dim3, void**, size_t, cudaStream_t stream) {
  return launch(kernel, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3, dim3, void**, size_t, cudaStream_t stream) {
  return launch(kernel, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* configuration, const void* kernel, void**) {
  return configuration != nullptr ? launch(kernel, configuration->stream) : report(CUDA_ERROR_INVALID_VALUE);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  return give(attributes, {.maxThreadsPerBlock = 1024, .numRegs = 32, .ptxVersion = 80, .binaryVersion = 80});
}

cudaError_t cudaFuncSetAttribute(const void* /*kernel*/, cudaFuncAttribute, int /*value*/) { return cudaSuccess; }

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void*, int, size_t) {
  return give(blocks, 2);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int, size_t, unsigned) {
  return give(blocks, 2);
}

}  // extern "C"
