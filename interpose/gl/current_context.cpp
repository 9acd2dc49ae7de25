#include "interpose/gl/current_context.h"

#include <pthread.h>

#include <new>
#include <utility>

#include "support/mutex.h"
#include "support/pages.h"

namespace gpuleak {

constinit thread_local GlContext* current_gl_context = nullptr;

namespace {

Mutex lock;
GlContext* contexts;

// Another thread may have held the lock, and none of the others' contexts can be used in the child.
[[gnu::constructor]] void start_afresh_after_fork() {
  pthread_atfork(nullptr, nullptr, [] {
    new (&lock) Mutex;
    contexts = current_gl_context;
    if (contexts != nullptr) contexts->next = nullptr;
  });
}

template <class Condition>
void destroy_where(Condition is_meant) {
  const Locked locked(lock);
  for (GlContext** link = &contexts; *link != nullptr;) {
    GlContext& context = **link;
    context.is_destroyed = context.is_destroyed || is_meant(context);
    if (context.is_destroyed && !context.is_current) {
      unmap_pages(std::exchange(*link, context.next), sizeof context);
    } else {
      link = &context.next;
    }
  }
}

GlContext* find_or_add(uint64_t handle) {
  for (GlContext* context = contexts; context != nullptr; context = context->next)
    if (context->handle == handle && !context->is_destroyed) return context;
  auto* context = static_cast<GlContext*>(map_pages(sizeof(GlContext)));
  if (context == nullptr) return nullptr;
  context->handle = handle;
  context->next = std::exchange(contexts, context);
  return context;
}

}  // namespace

void switch_context(Resource resource, uint64_t display, uint64_t handle) {
  GlContext* const before = current_gl_context;
  if (before != nullptr && before->handle == handle) return;
  bool left_destroyed = false;
  {
    const Locked locked(lock);
    if (before != nullptr) {
      before->is_current = false;
      left_destroyed = before->is_destroyed;
    }
    GlContext* context = current_gl_context = handle == 0 ? nullptr : find_or_add(handle);
    if (context != nullptr) {
      context->resource = resource;
      context->display = display;
      context->is_current = true;
    }
  }
  if (left_destroyed) destroy_where([](const GlContext&) { return false; });
}

void forget_context(uint64_t handle) {
  destroy_where([handle](const GlContext& context) { return context.handle == handle; });
}

void forget_contexts_on(uint64_t display) {
  destroy_where([display](const GlContext& context) { return context.display == display; });
}

}  // namespace gpuleak
