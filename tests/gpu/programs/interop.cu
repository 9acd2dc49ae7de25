// Leaks in a program that shares GL buffers with CUDA, on EGL with no display server.
#include "interop.h"

namespace {

// One buffer, registered again every frame.
Release registration() {
  static GLuint buffer = 0;
  if (buffer == 0) {
    glGenBuffers(1, &buffer);
    give_storage(buffer);
  }
  cudaGraphicsResource_t resource{};
  ok(cudaGraphicsGLRegisterBuffer(&resource, buffer, cudaGraphicsRegisterFlagsNone));  // registration
  fill_from_cuda(resource);
  return [=] { ok(cudaGraphicsUnregisterResource(resource)); };
}

// CUDA lets go of each frame's buffer, and GL does not.
Release shared_buffer() {
  GLuint buffer = 0;
  glCreateBuffers(1, &buffer);  // shared_buffer
  give_storage(buffer);
  cudaGraphicsResource_t resource{};
  ok(cudaGraphicsGLRegisterBuffer(&resource, buffer, cudaGraphicsRegisterFlagsNone));
  fill_from_cuda(resource);
  ok(cudaGraphicsUnregisterResource(resource));
  return [=] { glDeleteBuffers(1, &buffer); };
}

}  // namespace

int main(int count, char** arguments) {
  EGLDisplay display = display_of_first_cuda_device();
  make_context_current(display);
  run_case({{"registration", registration}, {"shared_buffer", shared_buffer}}, count, arguments);
  eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
}
