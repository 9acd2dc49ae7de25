// interop_resize leak|fixed: on each of 40 resizes a viewer deletes its pixel buffer, makes one of about 4 MiB and
// registers that with CUDA. `leak` never unregisters the old one, so 39 stale registrations keep 156 MiB of buffers.
#include "spec_cuda.h"
#include "spec_gl.h"
// After GL's own header.
#include <cudaGL.h>

static GLuint pixels;
static CUgraphicsResource shared;

static void resize(GLsizeiptr width, GLsizeiptr height, int unregisters) {
  if (shared && unregisters) MUST(!cuGraphicsUnregisterResource(shared));
  glDeleteBuffers(1, &pixels);
  glGenBuffers(1, &pixels);
  glBindBuffer(GL_PIXEL_UNPACK_BUFFER, pixels);
  glBufferData(GL_PIXEL_UNPACK_BUFFER, width * height * 4, NULL, GL_STREAM_DRAW);
  MUST(!cuGraphicsGLRegisterBuffer(&shared, pixels, CU_GRAPHICS_REGISTER_FLAGS_WRITE_DISCARD));  // culprit
}

static void draw(void) {
  MUST(!cuGraphicsMapResources(1, &shared, NULL) && !cuCtxSynchronize());
  usleep(3000);
  MUST(!cuGraphicsUnmapResources(1, &shared, NULL));
  glFinish();
}

int main(int count, char** arguments) {
  MUST(count == 2);
  open_gl("compatibility");
  open_cuda();
  for (int frame = 0; frame < 400; frame++) {
    if (frame % 10 == 0) resize(1024 + (frame / 10 % 3 - 1) * 64, 1024, strcmp(arguments[1], "fixed") == 0);
    draw();
  }
}
