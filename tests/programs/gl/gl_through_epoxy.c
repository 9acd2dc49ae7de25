// libepoxy finds each function on its first use, with dlsym or a resolver.
#include <epoxy/gl.h>

#include "offscreen.h"

int main(int count, char** arguments) {
  const int leak = wants_leak(count, arguments);
  EGLContext context = open_context(EGL_OPENGL_ES_API);
  for (int step = 0; step < kSteps; step++) {
    GLuint vertices;
    glGenBuffers(1, &vertices);  // culprit
    glBindBuffer(GL_ARRAY_BUFFER, vertices);
    glBufferData(GL_ARRAY_BUFFER, 65536, NULL, GL_STATIC_DRAW);
    if (!leak) glDeleteBuffers(1, &vertices);
    end_step();
  }
  close_context(context);
}
