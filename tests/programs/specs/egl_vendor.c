// Stands in front of libEGL, as a driver that has streams and memory objects, and cannot tell a surface's height.
#define _GNU_SOURCE
#define EGL_EGLEXT_PROTOTYPES
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <dlfcn.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

EGLBoolean eglQuerySurface(EGLDisplay display, EGLSurface surface, EGLint attribute, EGLint* value) {
  const PFNEGLQUERYSURFACEPROC query = (PFNEGLQUERYSURFACEPROC)dlsym(RTLD_NEXT, "eglQuerySurface");
  return query(display, surface, attribute == EGL_HEIGHT ? EGL_VENDOR : attribute, value);
}

EGLStreamKHR eglCreateStreamKHR(EGLDisplay display, const EGLint* attributes) { return malloc(1); }

EGLBoolean eglDestroyStreamKHR(EGLDisplay display, EGLStreamKHR stream) {
  free(stream);
  return EGL_TRUE;
}

void glCreateMemoryObjectsEXT(GLsizei count, GLuint* names) {
  static GLuint latest;
  while (count-- > 0) *names++ = ++latest;
}
void glDeleteMemoryObjectsEXT(GLsizei count, const GLuint* names) {}
void glImportMemoryFdEXT(GLuint memory, GLuint64 bytes, GLenum type, GLint descriptor) {}
void glNamedBufferStorageMemEXT(GLuint buffer, GLsizeiptr bytes, GLuint memory, GLuint64 offset) {}
