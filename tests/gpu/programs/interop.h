// EGL with no display server, and GL buffers that CUDA fills.
#pragma once

#define EGL_NO_X11
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <cuda_gl_interop.h>

#include "planted.h"

// EGL and CUDA number their devices differently.
inline EGLDisplay display_of_first_cuda_device() {
  const auto list = reinterpret_cast<PFNEGLQUERYDEVICESEXTPROC>(eglGetProcAddress("eglQueryDevicesEXT"));
  const auto query = reinterpret_cast<PFNEGLQUERYDEVICEATTRIBEXTPROC>(eglGetProcAddress("eglQueryDeviceAttribEXT"));
  constexpr EGLint kMostDevices = 32;
  EGLDeviceEXT devices[kMostDevices];
  EGLint count = 0;
  require(list != nullptr && query != nullptr && list(kMostDevices, devices, &count), "EGL lists no NVIDIA devices");
  for (EGLint index = 0; index < count; ++index) {
    EGLAttrib ordinal = -1;
    if (query(devices[index], EGL_CUDA_DEVICE_NV, &ordinal) && ordinal == 0) {
      return eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, devices[index], nullptr);
    }
  }
  return EGL_NO_DISPLAY;
}

inline void make_context_current(EGLDisplay display) {
  require(eglInitialize(display, nullptr, nullptr), "EGL has no display on CUDA device 0");
  const EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_NONE};
  EGLConfig config{};
  EGLint count = 0;
  require(eglBindAPI(EGL_OPENGL_API) && eglChooseConfig(display, wanted, &config, 1, &count) && count == 1,
          "EGL has no configuration for OpenGL");
  EGLContext context = eglCreateContext(display, config, EGL_NO_CONTEXT, nullptr);
  require(context != EGL_NO_CONTEXT && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context),
          "EGL cannot make a context current");
}

inline void give_storage(GLuint buffer) {
  glBindBuffer(GL_ARRAY_BUFFER, buffer);
  glBufferData(GL_ARRAY_BUFFER, kBytes, nullptr, GL_DYNAMIC_DRAW);
  glBindBuffer(GL_ARRAY_BUFFER, 0);
  require(glGetError() == GL_NO_ERROR, "GL cannot allocate a buffer");
}

inline void fill_from_cuda(cudaGraphicsResource_t resource) {
  void* memory{};
  size_t bytes = 0;
  ok(cudaGraphicsMapResources(1, &resource));
  ok(cudaGraphicsResourceGetMappedPointer(&memory, &bytes, resource));
  ok(cudaMemset(memory, 1, bytes));
  ok(cudaGraphicsUnmapResources(1, &resource));
}
