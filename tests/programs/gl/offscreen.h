// The EGL set-up that the GL test programs share. It includes no GL header, so that each can choose its own.
#pragma once

#include <EGL/egl.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(1)))

#ifdef __cplusplus
extern "C" {
#endif

extern EGLDisplay display;
extern EGLConfig config;
extern const EGLint context_attributes[];

// `api` is EGL_OPENGL_API or EGL_OPENGL_ES_API. The new context is current.
EGLContext open_context(EGLenum api);
void make_current(EGLContext context);
void close_context(EGLContext context);

// One-time set-up in the current context: a render target and a few assets. Returns the framebuffer.
unsigned warm_up(void);
void render_frame(int step);

// Reads `PROGRAM leak|fixed`.
int wants_leak(int count, char** arguments);
void end_step(void);
enum { kSteps = 60 };

#ifdef __cplusplus
}
#endif
