#include "report/doctor/plant.h"

#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <cstring>
#include <vector>

// With the tracer loaded these bind to its exports, as a linked program's calls do.
#pragma weak cuMemAlloc_v2
#pragma weak glGenTextures

#define SYMBOL(library, function) reinterpret_cast<decltype(&function)>(dlsym(library, #function))

namespace gpuleak {
namespace {

int repeat(auto step) {
  for (int count = 0; count < kPlantedSteps; ++count) {
    if (!step()) return 1;
    usleep(6000);
  }
  return 0;
}

int plant_cuda(const std::string& binding) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  CUcontext context = nullptr;
  if (driver == nullptr || SYMBOL(driver, cuInit)(0) != CUDA_SUCCESS ||
      SYMBOL(driver, cuDevicePrimaryCtxRetain)(&context, 0) != CUDA_SUCCESS ||
      SYMBOL(driver, cuCtxSetCurrent)(context) != CUDA_SUCCESS)
    return kNothingToPlantOn;
  auto allocate = binding == "linked" ? &cuMemAlloc_v2 : SYMBOL(driver, cuMemAlloc_v2);
  if (binding == "resolver") {
    const auto resolve = reinterpret_cast<PFN_cuGetProcAddress_v12000>(dlsym(driver, "cuGetProcAddress_v2"));
    if (resolve == nullptr ||
        resolve("cuMemAlloc", reinterpret_cast<void**>(&allocate), 12000, 0, nullptr) != CUDA_SUCCESS)
      return kNothingToPlantOn;
  }
  return repeat([allocate] {
    CUdeviceptr memory = 0;
    return allocate != nullptr && allocate(&memory, kPlantedBytes) == CUDA_SUCCESS;
  });
}

// A GPU if there is one, or else Mesa's software renderer; neither needs a display server.
bool make_context(void* egl) {
  const auto resolve = SYMBOL(egl, eglGetProcAddress);
  const auto query_devices = reinterpret_cast<PFNEGLQUERYDEVICESEXTPROC>(resolve("eglQueryDevicesEXT"));
  const auto get_display = reinterpret_cast<PFNEGLGETPLATFORMDISPLAYEXTPROC>(resolve("eglGetPlatformDisplayEXT"));
  std::vector<EGLDeviceEXT> devices(16);
  EGLint count = 0;
  if (query_devices == nullptr || get_display == nullptr || query_devices(16, devices.data(), &count) == EGL_FALSE)
    return false;
  for (EGLint index = 0; index < count; ++index) {
    EGLDisplay display = get_display(EGL_PLATFORM_DEVICE_EXT, devices[index], nullptr);
    if (SYMBOL(egl, eglInitialize)(display, nullptr, nullptr) == EGL_FALSE ||
        SYMBOL(egl, eglBindAPI)(EGL_OPENGL_API) == EGL_FALSE)
      continue;
    EGLContext context = SYMBOL(egl, eglCreateContext)(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, nullptr);
    if (context != EGL_NO_CONTEXT &&
        SYMBOL(egl, eglMakeCurrent)(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context) == EGL_TRUE)
      return true;
  }
  return false;
}

int plant_gl(const std::string& binding) {
  void* egl = dlopen("libEGL.so.1", RTLD_NOW);
  void* gl = dlopen("libOpenGL.so.0", RTLD_NOW);
  if (gl == nullptr) gl = dlopen("libGL.so.1", RTLD_NOW);
  if (egl == nullptr || (gl == nullptr && binding != "resolver") || !make_context(egl)) return kNothingToPlantOn;
  const auto generate =
      binding == "linked" ? &glGenTextures
      : binding == "dlsym"
          ? SYMBOL(gl, glGenTextures)
          : reinterpret_cast<decltype(&glGenTextures)>(SYMBOL(egl, eglGetProcAddress)("glGenTextures"));
  return repeat([generate] {
    GLuint name = 0;
    if (generate != nullptr) generate(1, &name);
    return name != 0;
  });
}

}  // namespace

int plant_leak(const std::string& api, const std::string& binding) {
  if (api == "cuda") return plant_cuda(binding);
  if (api == "gl") return plant_gl(binding);
  if (api == "thread") {
    return repeat([] {
      pthread_t thread;
      return pthread_create(
                 &thread, nullptr, [](void* nothing) { return nothing; }, nullptr) == 0;
    });
  }
  return repeat([] {
    void* volatile block = std::malloc(kPlantedBytes);
    return block != nullptr && std::memset(block, 1, kPlantedBytes) != nullptr;
  });
}

}  // namespace gpuleak
