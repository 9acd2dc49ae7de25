// Choosing a device, what it says about itself, and the way through to the driver's resolver.
#include "call.h"

using namespace simulator;

namespace {

// CUDA 12's cudaDeviceProp has more members than 13's. These are the ones filled in, each at its place.
struct PropertiesOf12 {
  char name[256];
  cudaUUID_t uuid;
  int skipped0[3];
  size_t totalGlobalMem, sharedMemPerBlock;
  int regsPerBlock, warpSize;
  size_t memPitch;
  int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3];
  int skipped1[3];
  int major, minor;
  size_t textureAlignment;
  int skipped2[3];
  int multiProcessorCount;
  int skipped3[48];
  int pciBusID;
  int skipped4[4];
  int unifiedAddressing;
  int skipped5[2];
  int l2CacheSize;
  int skipped6;
  int maxThreadsPerMultiProcessor;
  int skipped7[3];
  size_t sharedMemPerMultiprocessor;
  int regsPerMultiprocessor;
  int skipped8[11];
  size_t sharedMemPerBlockOptin;
  int skipped9[2];
  int maxBlocksPerMultiProcessor;
  int skipped10[79];
};
static_assert(sizeof(PropertiesOf12) == 1032);

template <typename Properties>
cudaError_t describe(Properties* properties, int device) {
  if (const cudaError_t error = give(properties, {})) return error;
  Properties& p = *properties;
  if (const cudaError_t error = call(&Driver::cuDeviceGetName, p.name, int{sizeof p.name}, device)) return error;
  driver().cuDeviceGetUuid(&p.uuid, device);
  driver().cuDeviceTotalMem(&p.totalGlobalMem, device);
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    cudaDeviceGetAttribute(&value, which, device);
    return value;
  };
  p.major = attribute(cudaDevAttrComputeCapabilityMajor);
  p.minor = attribute(cudaDevAttrComputeCapabilityMinor);
  p.pciBusID = attribute(cudaDevAttrPciBusId);
  p.warpSize = attribute(cudaDevAttrWarpSize);
  p.multiProcessorCount = attribute(cudaDevAttrMultiProcessorCount);
  p.maxThreadsPerBlock = attribute(cudaDevAttrMaxThreadsPerBlock);
  p.maxThreadsPerMultiProcessor = attribute(cudaDevAttrMaxThreadsPerMultiProcessor);
  p.maxBlocksPerMultiProcessor = attribute(cudaDevAttrMaxBlocksPerMultiprocessor);
  p.regsPerBlock = attribute(cudaDevAttrMaxRegistersPerBlock);
  p.regsPerMultiprocessor = attribute(cudaDevAttrMaxRegistersPerMultiprocessor);
  p.sharedMemPerBlock = attribute(cudaDevAttrMaxSharedMemoryPerBlock);
  p.sharedMemPerBlockOptin = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  p.sharedMemPerMultiprocessor = attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  p.textureAlignment = attribute(cudaDevAttrTextureAlignment);
  p.unifiedAddressing = attribute(cudaDevAttrUnifiedAddressing);
  p.l2CacheSize = attribute(cudaDevAttrL2CacheSize);
  for (int axis = 0; axis < 3; ++axis) {
    p.maxThreadsDim[axis] = attribute(static_cast<cudaDeviceAttr>(cudaDevAttrMaxBlockDimX + axis));
    p.maxGridSize[axis] = attribute(static_cast<cudaDeviceAttr>(cudaDevAttrMaxGridDimX + axis));
  }
  return cudaSuccess;
}

}  // namespace

extern "C" {

cudaError_t cudaDriverGetVersion(int* version) {
  return driver().cuDriverGetVersion != nullptr ? report(driver().cuDriverGetVersion(version)) : give(version, 0);
}

cudaError_t cudaGetDeviceCount(int* count) { return call(&Driver::cuDeviceGetCount, count); }

cudaError_t cudaSetDevice(int device) { return report(select_device(device)); }

cudaError_t cudaGetDevice(int* device) {
  CUcontext current = nullptr;
  if (const cudaError_t error = call(&Driver::cuCtxGetCurrent, &current)) return error;
  return current != nullptr ? call(&Driver::cuCtxGetDevice, device) : give(device, 0);
}

cudaError_t cudaDeviceSynchronize() { return call_in_context(&Driver::cuCtxSynchronize); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) { return describe(properties, device); }

cudaError_t cudaGetDeviceProperties_v2(void* properties, int device) {
  return describe(static_cast<PropertiesOf12*>(properties), device);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return call(&Driver::cuDeviceGetAttribute, value, static_cast<CUdevice_attribute>(attribute), device);
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int device) {
  return call(&Driver::cuDeviceGetPCIBusId, text, length, device);
}

cudaError_t cudaDeviceCanAccessPeer(int* can_access, int device, int peer) {
  return call(&Driver::cuDeviceCanAccessPeer, can_access, device, peer);
}

cudaError_t cudaDeviceEnablePeerAccess(int /*peer*/, unsigned /*flags*/) { return report(ensure_context()); }

cudaError_t cudaProfilerStart() { return cudaSuccess; }

cudaError_t cudaProfilerStop() { return cudaSuccess; }

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags, cudaDriverEntryPointQueryResult* status) {
  return call(&Driver::cuGetProcAddress, name, function, static_cast<int>(version), flags,
              reinterpret_cast<CUdriverProcAddressQueryResult*>(status));
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  int version = 0;
  cudaRuntimeGetVersion(&version);
  return cudaGetDriverEntryPointByVersion(name, function, version, flags, status);
}

}  // extern "C"
