/* The texture is deleted every step, but the framebuffer it is attached to is not. The texture's
 * name goes away while its storage stays, held by an object that has no size of its own.
 * Uses direct state access. Modelled on hyprwm/Hyprland#9188 and los-cocos/cocos#73.
 */
#define GL_GLEXT_PROTOTYPES
#include <GL/glcorearb.h>

#include "offscreen.h"

int main(int count, char** arguments) {
  const int leak = wants_leak(count, arguments);
  EGLContext context = open_context(EGL_OPENGL_API);
  const GLuint screen = warm_up();
  for (int step = 0; step < kSteps; step++) {
    GLuint colour, pass;
    glCreateTextures(GL_TEXTURE_2D, 1, &colour);
    glTextureStorage2D(colour, 1, GL_RGBA8, 512, 256);
    glCreateFramebuffers(1, &pass);  // culprit
    glNamedFramebufferTexture(pass, GL_COLOR_ATTACHMENT0, colour, 0);
    glBindFramebuffer(GL_FRAMEBUFFER, pass);
    render_frame(step);
    glBindFramebuffer(GL_FRAMEBUFFER, screen);
    glDeleteTextures(1, &colour);
    if (!leak) glDeleteFramebuffers(1, &pass);
    CHECK(glGetError() == GL_NO_ERROR);
    end_step();
  }
  close_context(context);
}
