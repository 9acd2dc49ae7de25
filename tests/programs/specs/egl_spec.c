// egl_spec CASE: what eglGetError returns, and objects that only egl_vendor.c has.
// A case whose name starts with ok_ is healthy. Each of the others leaks at the line marked with its name.
#define _GNU_SOURCE
#define EGL_EGLEXT_PROTOTYPES
#include <dlfcn.h>

#include "spec_gl.h"

static EGLDisplay display;
static EGLContext context;

static void leave_error(void) { MUST(!eglBindAPI(EGL_NONE)); }

static void ok_error_with_no_context(int step) {
  GLuint texture = step + 1;
  MUST(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT));
  leave_error();
  glDeleteTextures(1, &texture);
  MUST(eglGetError() == EGL_BAD_PARAMETER);
}

static void ok_error_through_new_storage(int step) {
  GLuint texture = 0;
  leave_error();
  glGenTextures(1, &texture);
  glBindTexture(GL_TEXTURE_2D, texture);
  glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, step % 5 + 1, 1);
  glDeleteTextures(1, &texture);
  MUST(eglGetError() == EGL_BAD_PARAMETER);
}

static void ok_no_error_after_new_surface(int step) {
  const EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_NONE};
  const EGLint size[] = {EGL_WIDTH, step % 5 + 1, EGL_HEIGHT, 1, EGL_NONE};
  EGLConfig config = NULL;
  EGLint found = 0;
  MUST(eglChooseConfig(display, wanted, &config, 1, &found) && found == 1);
  EGLSurface surface = eglCreatePbufferSurface(display, config, size);
  MUST(surface && eglGetError() == EGL_SUCCESS && eglDestroySurface(display, surface));
}

static void unseen_context(int step) {
  if (step == 0) {
    MUST(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT));
    __typeof__(&dlsym) real_dlsym = dlsym(dlopen("libc.so.6", RTLD_NOW), "dlsym");
    void* past_the_hooks = real_dlsym(dlopen("libEGL.so.1", RTLD_NOW), "eglMakeCurrent");
    MUST(past_the_hooks && ((PFNEGLMAKECURRENTPROC)past_the_hooks)(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context));
  }
  GLuint texture = 0;
  leave_error();
  glGenTextures(1, &texture);  // unseen_context
  MUST(eglGetError() == EGL_BAD_PARAMETER);
}

static void streams(int step) {
  (void)step;
  MUST(eglCreateStreamKHR(display, NULL));  // streams
}

static void ok_streams(int step) {
  (void)step;
  MUST(eglDestroyStreamKHR(display, eglCreateStreamKHR(display, NULL)));
}

static void import(GLuint memory, GLuint buffer) {
  glImportMemoryFdEXT(memory, kMiB, GL_HANDLE_TYPE_OPAQUE_FD_EXT, -1);
  glNamedBufferStorageMemEXT(buffer, kMiB, memory, 0);
}

static void memory_objects(int step) {
  (void)step;
  GLuint memory = 0, buffer = 0;
  glCreateMemoryObjectsEXT(1, &memory);  // memory_objects
  glCreateBuffers(1, &buffer);
  import(memory, buffer);
  glDeleteBuffers(1, &buffer);
}

static void buffers_in_deleted_memory(int step) {
  (void)step;
  GLuint memory = 0, buffer = 0;
  glCreateMemoryObjectsEXT(1, &memory);
  glCreateBuffers(1, &buffer);  // buffers_in_deleted_memory
  import(memory, buffer);
  glDeleteMemoryObjectsEXT(1, &memory);
}

static void ok_memory_objects(int step) {
  (void)step;
  GLuint memory = 0, buffer = 0;
  glCreateMemoryObjectsEXT(1, &memory);
  glCreateBuffers(1, &buffer);
  import(memory, buffer);
  glDeleteMemoryObjectsEXT(1, &memory);
  glDeleteBuffers(1, &buffer);
}

int main(int count, char** arguments) {
  const struct Case cases[] = {
      CASE(ok_error_with_no_context),
      CASE(ok_error_through_new_storage),
      CASE(ok_no_error_after_new_surface),
      CASE(unseen_context),
      CASE(streams),
      CASE(ok_streams),
      CASE(memory_objects),
      CASE(buffers_in_deleted_memory),
      CASE(ok_memory_objects),
  };
  MUST(count == 2);
  context = open_gl("compatibility");
  display = eglGetCurrentDisplay();
  RUN_CASE(cases, arguments[1], NULL);
}
