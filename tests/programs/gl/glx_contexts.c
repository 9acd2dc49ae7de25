// A GLX context for every step, each with one texture. It needs an X server.
#include <GL/glx.h>

#include "offscreen.h"

int main(int count, char** arguments) {
  const int leak = wants_leak(count, arguments);
  Display* server = XOpenDisplay(NULL);
  CHECK(server != NULL);
  int found = 0;
  GLXFBConfig* configs = glXChooseFBConfig(server, 0, (int[]){GLX_DRAWABLE_TYPE, GLX_PBUFFER_BIT, None}, &found);
  CHECK(found > 0);
  const GLXPbuffer target =
      glXCreatePbuffer(server, configs[0], (int[]){GLX_PBUFFER_WIDTH, 16, GLX_PBUFFER_HEIGHT, 16, None});
  for (int step = 0; step < kSteps; step++) {
    GLXContext context = glXCreateNewContext(server, configs[0], GLX_RGBA_TYPE, NULL, True);  // culprit
    CHECK(glXMakeContextCurrent(server, target, target, context));
    GLuint texture;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 64, 64, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    CHECK(glXMakeContextCurrent(server, None, None, NULL));
    if (!leak) glXDestroyContext(server, context);
    end_step();
  }
}
