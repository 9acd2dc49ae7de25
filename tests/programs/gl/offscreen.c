#include "offscreen.h"

#include <GLES3/gl3.h>
#include <string.h>
#include <unistd.h>

EGLDisplay display;
EGLConfig config;
const EGLint context_attributes[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE};

EGLContext open_context(EGLenum api) {
  const EGLint renderable = api == EGL_OPENGL_API ? EGL_OPENGL_BIT : EGL_OPENGL_ES3_BIT;
  const EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, renderable, EGL_ALPHA_SIZE, 8,
                           EGL_NONE};
  EGLint found = 0;
  display = eglGetDisplay(EGL_DEFAULT_DISPLAY);
  CHECK(eglInitialize(display, NULL, NULL));
  CHECK(eglBindAPI(api));
  CHECK(eglChooseConfig(display, wanted, &config, 1, &found) && found == 1);
  EGLContext context = eglCreateContext(display, config, EGL_NO_CONTEXT, context_attributes);
  make_current(context);
  return context;
}

void make_current(EGLContext context) { CHECK(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context)); }

void close_context(EGLContext context) {
  make_current(EGL_NO_CONTEXT);
  eglDestroyContext(display, context);
  eglTerminate(display);
}

unsigned warm_up(void) {
  GLuint assets[6], target;
  glGenTextures(6, assets);
  for (int i = 0; i < 6; i++) {
    glBindTexture(GL_TEXTURE_2D, assets[i]);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 256, 256, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
  }
  glGenFramebuffers(1, &target);
  glBindFramebuffer(GL_FRAMEBUFFER, target);
  glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, assets[0], 0);
  CHECK(glCheckFramebufferStatus(GL_FRAMEBUFFER) == GL_FRAMEBUFFER_COMPLETE);
  glViewport(0, 0, 256, 256);
  return target;
}

void render_frame(int step) {
  unsigned char pixel[4];
  glClearColor((float)(step % 16) / 16.0f, 1.0f, 0.25f, 1.0f);
  glClear(GL_COLOR_BUFFER_BIT);
  glReadPixels(0, 0, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, pixel);
  CHECK(pixel[1] == 255);
}

int wants_leak(int count, char** arguments) {
  CHECK(count == 2 && (strcmp(arguments[1], "leak") == 0 || strcmp(arguments[1], "fixed") == 0));
  return strcmp(arguments[1], "leak") == 0;
}

void end_step(void) { usleep(4000); }
