// A library that stands in for CUDA's, as frameworks bring one to start with no driver: each function has the driver's
// name, and loads the real one on first use. With NEXT it asks for the next definition instead.
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>

static void* real(const char* name) {
#ifdef NEXT
  return dlsym(RTLD_NEXT, name);
#else
  return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
#endif
}

#define STUB(name, parameters, ...) \
  CUresult name parameters { return ((__typeof__(&name))real(#name))(__VA_ARGS__); }

STUB(cuInit, (unsigned flags), flags)
STUB(cuDevicePrimaryCtxRetain, (CUcontext * context, CUdevice device), context, device)
STUB(cuCtxSetCurrent, (CUcontext context), context)
STUB(cuCtxSynchronize, (void), )
STUB(cuMemAlloc_v2, (CUdeviceptr * memory, size_t bytes), memory, bytes)
STUB(cuMemFree_v2, (CUdeviceptr memory), memory)
