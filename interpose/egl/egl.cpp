// EGL's displays, contexts, surfaces, images and syncs.
#define EGL_NO_X11
#define EGL_EGLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>

#include <algorithm>

#include "interpose/gl/gl_call.h"

namespace gpuleak {
namespace {

using enum Resource;

constinit Borrowed<PFNEGLQUERYSURFACEPROC> query_surface("eglQuerySurface");
constinit Borrowed<PFNEGLGETCONFIGATTRIBPROC> query_config("eglGetConfigAttrib");

// Displays on which each eglInitialize needs an eglTerminate of its own. EGL never frees a display's handle.
std::array<std::atomic<uint64_t>, 32> counted_displays;

bool is_counted(uint64_t display) { return std::count(counted_displays.begin(), counted_displays.end(), display) != 0; }

constexpr auto kGetsDisplay = [](WindowSystemCall& call, EGLenum, void*, const auto* attributes) {
  for (; attributes != nullptr && attributes[0] != EGL_NONE; attributes += 2) {
    if (attributes[0] != EGL_TRACK_REFERENCES_KHR || attributes[1] == EGL_FALSE || is_counted(call.result)) continue;
    for (auto& slot : counted_displays)
      if (uint64_t empty = 0; slot.compare_exchange_strong(empty, call.result)) break;
  }
};

// These queries succeed, and so leave eglGetError as the call that made the surface left it.
uint64_t surface_bytes(EGLDisplay display, EGLConfig config, EGLSurface surface) {
  const auto ask = [display](auto query, void* object, EGLint attribute) {
    EGLint value = 0;
    return static_cast<uint64_t>(query != nullptr && query(display, object, attribute, &value) ? std::max(value, 0)
                                                                                               : 0);
  };
  const auto of_config = [&](EGLint attribute) { return ask(query_config.get(), config, attribute); };
  const auto stored = [](uint64_t bits) { return bits == 24 ? 4 : (bits + 7) / 8; };
  const uint64_t pixel =
      stored(of_config(EGL_BUFFER_SIZE)) + stored(of_config(EGL_DEPTH_SIZE) + of_config(EGL_STENCIL_SIZE));
  return ask(query_surface.get(), surface, EGL_WIDTH) * ask(query_surface.get(), surface, EGL_HEIGHT) * pixel *
         std::max<uint64_t>(of_config(EGL_SAMPLES), 1);
}

constexpr auto kCreatesSurface = [](WindowSystemCall& call, EGLDisplay display, EGLConfig config) {
  call.acquire(egl_surface, word(display), surface_bytes(display, config, reinterpret_cast<EGLSurface>(call.result)));
};
template <Resource kResource>
constexpr auto kCreates = [](WindowSystemCall& call, EGLDisplay display) { call.acquire(kResource, word(display)); };
template <Resource kResource>
constexpr auto kDestroys =
    [](WindowSystemCall& call, EGLDisplay, void* handle) { call.end(Op::release, kResource, word(handle)); };

}  // namespace

#define EGL_HOOK(...) GL_HOOK_AS(WindowSystemCall, __VA_ARGS__)

EGL_HOOK(eglGetDisplay, kOnlyReached);
EGL_HOOK(eglQueryString, kOnlyReached);
EGL_HOOK(eglGetPlatformDisplay, kGetsDisplay);
EGL_HOOK(eglGetPlatformDisplayEXT, kGetsDisplay);
EGL_HOOK(eglInitialize, [](WindowSystemCall& call, EGLDisplay display) { call.retain(egl_display, word(display)); });
EGL_HOOK(eglTerminate, [](WindowSystemCall& call, EGLDisplay display) {
  if (is_counted(word(display))) return call.end(Op::release, egl_display, word(display));
  call.end(Op::destroy, egl_display, word(display));
  forget_contexts_on(word(display));
});

EGL_HOOK(eglCreateContext, [](WindowSystemCall& call, EGLDisplay display, EGLConfig, EGLContext shared) {
  call.acquire(egl_context, word(display), 0, word(shared));
});
EGL_HOOK(eglDestroyContext, [](WindowSystemCall& call, EGLDisplay, EGLContext context) {
  call.destroy_context(egl_context, word(context));
});
GL_HOOK_AS(MakeCurrentCall, eglMakeCurrent,
           [](WindowSystemCall& call, EGLDisplay display, EGLSurface draw, EGLSurface read, EGLContext context) {
             call.make_current(egl_context, word(display), word(context), word(draw), word(read));
           });
EGL_HOOK(eglReleaseThread, [](WindowSystemCall& call) { call.make_current(egl_context, 0, 0); });
EGL_HOOK(eglSwapBuffers, kDraws);

EGL_HOOK(eglCreatePbufferSurface, kCreatesSurface);
EGL_HOOK(eglCreateWindowSurface, kCreatesSurface);
EGL_HOOK(eglCreatePlatformWindowSurface, kCreatesSurface);
EGL_HOOK(eglCreatePlatformWindowSurfaceEXT, kCreatesSurface);
EGL_HOOK(eglCreatePixmapSurface, kCreates<egl_surface>);
EGL_HOOK(eglCreatePlatformPixmapSurface, kCreates<egl_surface>);
EGL_HOOK(eglCreatePlatformPixmapSurfaceEXT, kCreates<egl_surface>);
EGL_HOOK(eglCreatePbufferFromClientBuffer, kCreates<egl_surface>);
EGL_HOOK(eglCreateStreamProducerSurfaceKHR, kCreatesSurface);
EGL_HOOK(eglDestroySurface, kDestroys<egl_surface>);

EGL_HOOK(eglCreateImage, kCreates<egl_image>);
EGL_HOOK(eglCreateImageKHR, kCreates<egl_image>);
EGL_HOOK(eglDestroyImage, kDestroys<egl_image>);
EGL_HOOK(eglDestroyImageKHR, kDestroys<egl_image>);

EGL_HOOK(eglCreateSync, kCreates<egl_sync>);
EGL_HOOK(eglCreateSyncKHR, kCreates<egl_sync>);
EGL_HOOK(eglCreateSync64KHR, kCreates<egl_sync>);
EGL_HOOK(eglDestroySync, kDestroys<egl_sync>);
EGL_HOOK(eglDestroySyncKHR, kDestroys<egl_sync>);

}  // namespace gpuleak
