#include "interpose/gl/gl_call.h"

namespace gpuleak {
namespace {

constinit Borrowed<void*(*)()> egl_current("eglGetCurrentContext"), glx_current("glXGetCurrentContext");

// Tells a call with no context from one whose context was made current where we could not see.
void adopt_unseen_context(Borrowed<void* (*)()>& ask, Resource resource) {
  void* context = current_gl_context == nullptr && ask.get() != nullptr ? ask.get()() : nullptr;
  if (context == nullptr) return;
  switch_context(resource, 0, word(context));
  note(NoteCode::foreign_context, resource == Resource::egl_context ? "EGL" : "GLX");
}

}  // namespace

void GlCall::record_in_context(Event event) {
  event.context = current_gl_context->handle;
  if (event.handle != 0) record(event);
}

void GlCall::resize(Resource resource, GLuint name, uint32_t part, uint64_t bytes, uint64_t mipmap_bytes) {
  if (name == 0) return;
  record_in_context({.stack = stack(),
                     .handle = name,
                     .other = mipmap_bytes,
                     .bytes = bytes,
                     .detail = part,
                     .op = Op::resize,
                     .resource = resource});
}

void GlCall::generate_mipmaps(GLuint texture) {
  record_in_context({.handle = texture, .op = Op::generate_mipmaps, .resource = Resource::texture});
}

void GlCall::hold(Resource holder, uint64_t holder_name, uint32_t slot, Resource target, GLuint target_name) {
  record_in_context({.handle = holder_name,
                     .other = target_name,
                     .detail = slot,
                     .op = Op::hold,
                     .resource = holder,
                     .other_resource = target});
}

void GlCall::detach(Resource holder, GLuint holder_name, Resource target, GLuint target_name) {
  record_in_context(
      {.handle = holder_name, .other = target_name, .op = Op::detach, .resource = holder, .other_resource = target});
}

bool GlLifetimeCall::finish() {
  adopt_unseen_context(egl_current, Resource::egl_context);
  adopt_unseen_context(glx_current, Resource::glx_context);
  return true;
}

bool GlLifetimeCall::has_context(Resource resource) {
  if (current_gl_context != nullptr) return true;
  record(
      {.stack = stack(), .detail = static_cast<uint32_t>(Misuse::no_context), .op = Op::misuse, .resource = resource});
  return false;
}

void GlLifetimeCall::acquire(Resource resource, uint64_t name) {
  record_in_context({.stack = stack(), .handle = name, .op = Op::acquire, .resource = resource});
}

void GlLifetimeCall::release(Resource resource, uint64_t name) {
  record_in_context({.stack = stack(), .handle = name, .detail = began(), .op = Op::release, .resource = resource});
}

void WindowSystemCall::acquire(Resource resource, uint64_t display, uint64_t bytes, uint64_t shared_with) {
  record({.stack = stack(),
          .context = shared_with,
          .handle = result,
          .other = display,
          .bytes = bytes,
          .op = Op::acquire,
          .resource = resource});
}

void WindowSystemCall::retain(Resource resource, uint64_t handle) {
  record({.stack = stack(), .handle = handle, .op = Op::retain, .resource = resource});
}

void WindowSystemCall::end(Op op, Resource resource, uint64_t handle) {
  record({.stack = stack(), .handle = handle, .detail = began(), .op = op, .resource = resource});
}

void WindowSystemCall::destroy_context(Resource resource, uint64_t handle) {
  if (handle == 0) return;
  end(Op::release, resource, handle);
  forget_context(handle);
}

void WindowSystemCall::make_current(Resource resource, uint64_t display, uint64_t context, uint64_t draw,
                                    uint64_t read) {
  const GlContext* before = current_gl_context;
  // Letting go in one window system leaves another's context current.
  if (context == 0 && (before == nullptr || before->resource != resource)) return;
  if (before != nullptr && before->handle == context && before->draw == draw && before->read == read)
    return record_work(1);
  switch_context(resource, display, context);
  watch_graphics();
  if (current_gl_context != nullptr) {
    current_gl_context->draw = draw;
    current_gl_context->read = read;
  }
  record({.stack = context == 0 ? 0 : stack(),
          .handle = context,
          .other = draw,
          .bytes = read,
          .op = Op::make_current,
          .resource = resource});
}

}  // namespace gpuleak
