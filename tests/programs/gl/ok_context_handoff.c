/* Not a leak on Mesa. One context is handed to a new thread for every step; each thread makes it
 * current, renders, releases it and is joined. Thread ids keep changing, nothing piles up.
 * The healthy twin of egl_thread_exit_current; compare facebookresearch/habitat-sim#1115.
 */
#include <GLES3/gl3.h>
#include <pthread.h>

#include "offscreen.h"

static GLuint previous;  // made on one thread, deleted on the next

static void* render(void* context) {
  make_current(context);
  glDeleteTextures(1, &previous);
  glGenTextures(1, &previous);
  glBindTexture(GL_TEXTURE_2D, previous);
  glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, 256, 256);
  render_frame(0);
  make_current(EGL_NO_CONTEXT);
  return NULL;
}

int main(void) {
  EGLContext context = open_context(EGL_OPENGL_ES_API);
  warm_up();
  make_current(EGL_NO_CONTEXT);
  for (int step = 0; step < kSteps; step++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, render, context) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    end_step();
  }
  close_context(context);
}
