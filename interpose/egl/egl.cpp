// EGL's displays, contexts, surfaces, images, syncs and streams.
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
constinit Borrowed<PFNEGLGETERRORPROC> take_error("eglGetError");
constinit Borrowed<Queries::Resolver> resolver("eglGetProcAddress");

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

uint64_t surface_bytes(EGLDisplay display, EGLConfig config, EGLSurface surface) {
  if (config == EGL_NO_CONFIG_KHR || take_error.get() == nullptr) return 0;
  const auto ask = [display](auto query, void* object, EGLint attribute) {
    EGLint value = 0;
    return static_cast<unsigned>(query != nullptr && query(display, object, attribute, &value) ? std::max(value, 0)
                                                                                               : 0);
  };
  const auto of_config = [&](EGLint attribute) { return ask(query_config.get(), config, attribute); };
  const uint64_t pixel = surface_pixel_bytes(
      of_config(EGL_BUFFER_SIZE), of_config(EGL_DEPTH_SIZE) + of_config(EGL_STENCIL_SIZE), of_config(EGL_SAMPLES));
  const uint64_t bytes =
      pixel * ask(query_surface.get(), surface, EGL_WIDTH) * ask(query_surface.get(), surface, EGL_HEIGHT);
  take_error.get()();  // the call that made the surface left none, and a query may have
  return bytes;
}

// An image keeps the storage of the GL object that it was made from.
constexpr auto kCreatesImage = [](WindowSystemCall& call, EGLDisplay display, EGLContext context, EGLenum target,
                                  EGLClientBuffer source) {
  call.acquire(egl_image, word(display));
  const bool is_texture = target >= EGL_GL_TEXTURE_2D && target <= EGL_GL_TEXTURE_CUBE_MAP_NEGATIVE_Z;
  if (!is_texture && target != EGL_GL_RENDERBUFFER) return;
  record({.context = word(context),
          .handle = call.result,
          .related = word(source),
          .op = Op::hold,
          .resource = egl_image,
          .related_resource = is_texture ? texture : renderbuffer});
};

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
             if (context != EGL_NO_CONTEXT) load_queries(resolver);
           });
EGL_HOOK(eglReleaseThread, [](WindowSystemCall& call) { call.make_current(egl_context, 0, 0); });
EGL_HOOK(eglSwapBuffers, kPresents);

EGL_HOOK(eglCreatePbufferSurface, kCreatesSurface);
EGL_HOOK(eglCreateWindowSurface, kCreatesSurface);
EGL_HOOK(eglCreatePlatformWindowSurface, kCreatesSurface);
EGL_HOOK(eglCreatePlatformWindowSurfaceEXT, kCreatesSurface);
EGL_HOOK(eglCreatePixmapSurface, kCreates<egl_surface>);
EGL_HOOK(eglCreatePlatformPixmapSurface, kCreates<egl_surface>);
EGL_HOOK(eglCreatePlatformPixmapSurfaceEXT, kCreates<egl_surface>);
EGL_HOOK(eglCreatePixmapSurfaceHI, kCreates<egl_surface>);
EGL_HOOK(eglCreatePbufferFromClientBuffer, kCreates<egl_surface>);
EGL_HOOK(eglCreateStreamProducerSurfaceKHR, kCreatesSurface);
EGL_HOOK(eglDestroySurface, kDestroys<egl_surface>);

EGL_HOOK(eglCreateImage, kCreatesImage);
EGL_HOOK(eglCreateImageKHR, kCreatesImage);
EGL_HOOK(eglCreateDRMImageMESA, kCreates<egl_image>);
EGL_HOOK(eglDestroyImage, kDestroys<egl_image>);
EGL_HOOK(eglDestroyImageKHR, kDestroys<egl_image>);

EGL_HOOK(eglCreateSync, kCreates<egl_sync>);
EGL_HOOK(eglCreateSyncKHR, kCreates<egl_sync>);
EGL_HOOK(eglCreateSync64KHR, kCreates<egl_sync>);
EGL_HOOK(eglDestroySync, kDestroys<egl_sync>);
EGL_HOOK(eglDestroySyncKHR, kDestroys<egl_sync>);
EGL_HOOK(eglCreateFenceSyncNV, kCreates<egl_sync>);
EGL_HOOK(eglCreateStreamSyncNV, kCreates<egl_sync>);
EGL_HOOK(eglDestroySyncNV, [](WindowSystemCall& call, EGLSyncNV sync) { call.end(Op::release, egl_sync, word(sync)); });

EGL_HOOK(eglCreateStreamKHR, kCreates<egl_stream>);
EGL_HOOK(eglCreateStreamAttribKHR, kCreates<egl_stream>);
EGL_HOOK(eglCreateStreamFromFileDescriptorKHR, kCreates<egl_stream>);
EGL_HOOK(eglDestroyStreamKHR, kDestroys<egl_stream>);

}  // namespace gpuleak
