#pragma once

#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>

#include "spec.h"

#define EXTENSION(name) ((__typeof__(&name))eglGetProcAddress(#name))

// NOLINTBEGIN(modernize-use-nullptr): C reads this too
static inline EGLDisplay open_display(void) {
  EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, NULL);
  MUST(eglInitialize(display, NULL, NULL));
  return display;
}

static inline void make_current(EGLContext context) {
  MUST(context && eglMakeCurrent(eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, NULL),
                                 EGL_NO_SURFACE, EGL_NO_SURFACE, context));
}

// `kind` is "compatibility", "core" or "es". The new context is current.
static inline EGLContext open_gl(const char* kind) {
  const EGLint es[] = {EGL_CONTEXT_MAJOR_VERSION, 2, EGL_NONE};
  const EGLint core[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 3, EGL_NONE};
  const EGLint* attributes = strcmp(kind, "es") == 0 ? es : strcmp(kind, "core") == 0 ? core : NULL;
  EGLDisplay display = open_display();
  MUST(eglBindAPI(attributes == es ? EGL_OPENGL_ES_API : EGL_OPENGL_API));
  EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, attributes);
  make_current(context);
  return context;
}

// NOLINTEND(modernize-use-nullptr)

static inline GLuint integer(GLenum name) {
  GLint value = 0;
  glGetIntegerv(name, &value);
  return (GLuint)value;
}
