// Which GL context each thread has, whether EGL, GLX or OSMesa made it current.
#pragma once

#include "format/resource.h"
#include "interpose/gl/bindings.h"
#include "interpose/gl/granted.h"
#include "interpose/gl/names.h"

namespace gpuleak {

struct GlContext {
  uint64_t handle;
  uint64_t display;
  uint64_t draw, read;
  GlContext* next;
  Resource resource;
  bool is_current;
  bool is_destroyed;
  Bindings bindings;
  Grants grants;
  Names names;
};

extern constinit thread_local GlContext* current_gl_context;

// Handle 0 leaves the thread with none.
void switch_context(Resource resource, uint64_t display, uint64_t handle);

// A context that is current keeps its state until it is switched away from.
void forget_context(uint64_t handle);
void forget_contexts_on(uint64_t display);

}  // namespace gpuleak
