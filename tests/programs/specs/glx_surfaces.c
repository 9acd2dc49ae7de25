// glx_surfaces CASE: pbuffers that are leaked, destroyed, or left to the closing of their display.
#include <GL/glx.h>

#include "spec.h"

static Display* lasting;

static GLXPbuffer new_pbuffer(Display* display) {
  const int wanted[] = {GLX_DRAWABLE_TYPE, GLX_PBUFFER_BIT, GLX_ALPHA_SIZE, 8, None};
  const int size[] = {GLX_PBUFFER_WIDTH, 64, GLX_PBUFFER_HEIGHT, 32, None};
  int found = 0;
  GLXFBConfig* configs = glXChooseFBConfig(display, DefaultScreen(display), wanted, &found);
  MUST(found > 0);
  const GLXPbuffer pbuffer = glXCreatePbuffer(display, configs[0], size);  // pbuffers
  XFree(configs);
  return pbuffer;
}

static void pbuffers(int step) {
  (void)step;
  MUST(new_pbuffer(lasting));
}

static void ok_destroyed(int step) {
  (void)step;
  glXDestroyPbuffer(lasting, new_pbuffer(lasting));
}

static void ok_display_closed(int step) {
  static Display* display;
  if (step % 30 == 0) display = XOpenDisplay(NULL);
  MUST(display && new_pbuffer(display));
  if (step % 30 == 29) XCloseDisplay(display);
}

int main(int count, char** arguments) {
  const struct Case cases[] = {CASE(pbuffers), CASE(ok_destroyed), CASE(ok_display_closed)};
  lasting = XOpenDisplay(NULL);
  MUST(count == 2 && lasting);
  RUN_CASE(cases, arguments[1], NULL);
}
