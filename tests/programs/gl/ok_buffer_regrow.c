/* Not a leak. One vertex buffer is re-specified with glBufferData on every step, and its capacity
 * rises whenever a batch sets a new size record. Records get rarer and sizes are bounded by 8 MiB.
 * A common streaming pattern; no single report.
 */
#include <GLES3/gl3.h>

#include "offscreen.h"

int main(void) {
  EGLContext context = open_context(EGL_OPENGL_ES_API);
  warm_up();
  const GLsizeiptr largest = 8 << 20;
  GLuint stream;
  glGenBuffers(1, &stream);
  glBindBuffer(GL_ARRAY_BUFFER, stream);
  GLsizeiptr capacity = 0;
  for (int step = 0; step < 3 * kSteps; step++) {
    // Records fall on steps 0, 1, 3, 7, 15...; each closes a fifth of the gap to the bound.
    if ((step & (step + 1)) == 0) capacity += (largest - capacity) / 5;
    glBufferData(GL_ARRAY_BUFFER, capacity, NULL, GL_STREAM_DRAW);
    render_frame(step);
    end_step();
  }
  close_context(context);
}
