/* A fence is made for every frame and waited on, but never deleted. Each is tiny, so
 * only the count gives it away. Linked against libGLESv2.
 * Modelled on gnif/LookingGlass#521 and harrand/Topaz#60.
 */
#include <GLES3/gl3.h>

#include "offscreen.h"

int main(int count, char** arguments) {
  const int leak = wants_leak(count, arguments);
  EGLContext context = open_context(EGL_OPENGL_ES_API);
  warm_up();
  for (int step = 0; step < kSteps; step++) {
    render_frame(step);
    GLsync fence = glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);  // culprit
    CHECK(glClientWaitSync(fence, GL_SYNC_FLUSH_COMMANDS_BIT, 1000000000) != GL_WAIT_FAILED);
    if (!leak) glDeleteSync(fence);
    end_step();
  }
  close_context(context);
}
