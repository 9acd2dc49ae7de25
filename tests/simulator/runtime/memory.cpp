// Allocations, pools and copies.
#include "call.h"

using namespace simulator;

extern "C" {

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) { return call_in_context(&Driver::cuMemGetInfo, free, total); }

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return bytes == 0 ? give(pointer, nullptr) : call_in_context(&Driver::cuMemAlloc, address_result(pointer), bytes);
}

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned flags) {
  return call_in_context(&Driver::cuMemAllocManaged, address_result(pointer), bytes, flags);
}

cudaError_t cudaFree(void* pointer) {
  return pointer == nullptr ? report(ensure_context()) : call_in_context(&Driver::cuMemFree, address_of(pointer));
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return bytes == 0 ? give(pointer, nullptr) : call_in_context(&Driver::cuMemHostAlloc, pointer, bytes, flags);
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return bytes == 0 ? give(pointer, nullptr) : call_in_context(&Driver::cuMemHostAlloc, pointer, bytes, 0U);
}

cudaError_t cudaFreeHost(void* pointer) { return call_in_context(&Driver::cuMemFreeHost, pointer); }

cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned flags) {
  return call_in_context(&Driver::cuMemHostRegister, pointer, bytes, flags);
}

cudaError_t cudaHostUnregister(void* pointer) { return call_in_context(&Driver::cuMemHostUnregister, pointer); }

cudaError_t cudaHostGetDevicePointer(void** device_pointer, void* pointer, unsigned flags) {
  return call_in_context(&Driver::cuMemHostGetDevicePointer, address_result(device_pointer), pointer, flags);
}

// Sets members one by one, because CUDA 12's structure is shorter.
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  if (attributes == nullptr) return report(CUDA_ERROR_INVALID_VALUE);
  if (driver().status != CUDA_SUCCESS) return report(driver().status);
  const auto attribute = [&](CUpointer_attribute which, int otherwise) {
    driver().cuPointerGetAttribute(&otherwise, which, address_of(pointer));
    return otherwise;
  };
  const bool managed = attribute(CU_POINTER_ATTRIBUTE_IS_MANAGED, 0) != 0;
  const int type = managed ? cudaMemoryTypeManaged : attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 0);
  attributes->type = static_cast<cudaMemoryType>(type);
  attributes->device = attribute(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, cudaInvalidDeviceId);
  attributes->devicePointer = type != cudaMemoryTypeUnregistered ? const_cast<void*>(pointer) : nullptr;
  attributes->hostPointer = type != cudaMemoryTypeDevice ? const_cast<void*>(pointer) : nullptr;
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return call_in_context(&Driver::cuMemAllocAsync, address_result(pointer), bytes, stream);
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return call_in_context(&Driver::cuMemFreeAsync, address_of(pointer), stream);
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return call(&Driver::cuDeviceGetDefaultMemPool, pool, device);
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t bytes) { return call(&Driver::cuMemPoolTrimTo, pool, bytes); }

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return call(&Driver::cuMemPoolGetAttribute, pool, static_cast<CUmemPool_attribute>(attribute), value);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return call(&Driver::cuMemPoolSetAttribute, pool, static_cast<CUmemPool_attribute>(attribute), value);
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* access, size_t count) {
  return call(&Driver::cuMemPoolSetAccess, pool, reinterpret_cast<const CUmemAccessDesc*>(access), count);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
  return call_in_context(&Driver::cuMemcpyAsync, address_of(to), address_of(from), bytes, stream);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, bytes, kind, nullptr);
}

cudaError_t cudaMemcpyPeerAsync(void* to, int, const void* from, int, size_t bytes, cudaStream_t stream) {
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return call_in_context(&Driver::cuMemsetD8Async, address_of(to), static_cast<unsigned char>(value), bytes, stream);
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) { return cudaMemsetAsync(to, value, bytes, nullptr); }

}  // extern "C"
