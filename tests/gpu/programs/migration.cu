// nvdiffrast under nn.DataParallel: each step takes a long-lived EGL context, maps a shared buffer and lets both go.
#include "interop.h"

int main(int count, char** arguments) {
  const bool fixed = is_fixed_twin(count, arguments);
  EGLDisplay display = display_of_first_cuda_device();
  make_context_current(display);
  EGLContext context = eglGetCurrentContext();
  GLuint buffer = 0;
  glGenBuffers(1, &buffer);
  give_storage(buffer);
  cudaGraphicsResource_t resource{};
  ok(cudaGraphicsGLRegisterBuffer(&resource, buffer, cudaGraphicsRegisterFlagsNone));
  const auto let_go = [=] { eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT); };
  let_go();
  run_on_threads(fixed, 2 * kSteps, [&] {
    eglBindAPI(EGL_OPENGL_API);
    require(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context), "no context");  // migration
    fill_from_cuda(resource);
    let_go();
  });
}
