/* Every step renders on a new thread with a new context. The thread exits with the context
 * still current, so the later eglDestroyContext succeeds but is deferred for ever.
 * Modelled on facebookresearch/habitat-sim#1115 (growth tied to a re-created render thread,
 * cause not established there) and on the deferred-destruction rule of EGL 1.5, section 3.7.2.
 */
#include <GLES3/gl3.h>
#include <pthread.h>

#include "offscreen.h"

static int leak;

static void* render(void* context) {
  make_current(context);
  CHECK(glGetString(GL_RENDERER) != NULL);
  glFinish();
  if (!leak) CHECK(eglReleaseThread());
  return NULL;
}

int main(int count, char** arguments) {
  leak = wants_leak(count, arguments);
  EGLContext main_context = open_context(EGL_OPENGL_ES_API);
  warm_up();
  for (int step = 0; step < kSteps; step++) {
    pthread_t thread;
    EGLContext context = eglCreateContext(display, config, EGL_NO_CONTEXT, context_attributes);  // culprit
    CHECK(context != EGL_NO_CONTEXT);
    CHECK(pthread_create(&thread, NULL, render, context) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(eglDestroyContext(display, context));
    render_frame(step);
    end_step();
  }
  close_context(main_context);
}
