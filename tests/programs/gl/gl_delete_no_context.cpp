/* An RAII texture outlives the scope in which the context is current, so its destructor
 * calls glDeleteTextures with no context and nothing happens. Create and delete calls balance.
 * Modelled on canonical/mir#1125, mapmapteam/mapmap#229 and STORM-IRIT/Radium-Engine#912.
 */
#include <GLES3/gl3.h>

#include <memory>

#include "offscreen.h"

class Texture {
 public:
  explicit Texture(int side) {
    glGenTextures(1, &name_);  // culprit
    glBindTexture(GL_TEXTURE_2D, name_);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, side, side, 0, GL_RGBA, GL_UNSIGNED_BYTE, nullptr);
    glBindTexture(GL_TEXTURE_2D, 0);
  }
  Texture(const Texture&) = delete;
  Texture& operator=(const Texture&) = delete;
  ~Texture() { glDeleteTextures(1, &name_); }

 private:
  GLuint name_ = 0;
};

int main(int count, char** arguments) {
  const bool leak = wants_leak(count, arguments) != 0;
  EGLContext context = open_context(EGL_OPENGL_ES_API);
  warm_up();
  for (int step = 0; step < kSteps; step++) {
    make_current(context);
    auto overlay = std::make_unique<Texture>(256);
    render_frame(step);
    if (!leak) overlay.reset();
    make_current(EGL_NO_CONTEXT);
    overlay.reset();
    end_step();
  }
  close_context(context);
}
