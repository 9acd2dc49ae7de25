// Contexts from GLX and from OSMesa, and the surfaces of GLX that are not windows.
#include "interpose/gl/gl_call.h"
// Last, because Xlib's macros take common words.
#define GLX_GLXEXT_PROTOTYPES
#include <GL/glx.h>

namespace gpuleak {
namespace {

constexpr Resource kContext = Resource::glx_context;

constinit Borrowed<Queries::Resolver> glx_resolver("glXGetProcAddressARB"), osmesa_resolver("OSMesaGetProcAddress");
constinit Borrowed<decltype(&glXGetFBConfigAttrib)> query_config("glXGetFBConfigAttrib");

std::atomic<bool> has_made_surfaces;

void created_surface(WindowSystemCall& call, Display* display, uint64_t bytes) {
  has_made_surfaces = true;
  call.acquire(Resource::glx_surface, word(display), bytes);
}

void make_current(WindowSystemCall& call, const void* context, Borrowed<Queries::Resolver>& resolver = glx_resolver) {
  call.make_current(kContext, 0, word(context));
  if (context != nullptr) load_queries(resolver);
}

void created_pbuffer(WindowSystemCall& call, Display* display, GLXFBConfig config, uint64_t pixels) {
  const auto ask = [&](int attribute) {
    int value = 0;
    if (query_config.get() != nullptr) query_config.get()(display, config, attribute, &value);
    return static_cast<unsigned>(std::max(value, 0));
  };
  created_surface(call, display,
                  pixels * surface_pixel_bytes(ask(GLX_BUFFER_SIZE), ask(GLX_DEPTH_SIZE) + ask(GLX_STENCIL_SIZE),
                                               ask(GLX_SAMPLES)));
}

// A pixmap's memory is the X server's.
constexpr auto kCreatesPixmap = [](WindowSystemCall& call, Display* display) { created_surface(call, display, 0); };
constexpr auto kDestroysSurface = [](WindowSystemCall& call, Display* display, XID surface) {
  call.end_on(word(display), Resource::glx_surface, surface);
};

void created(WindowSystemCall& call, const void* shared) { call.acquire(kContext, 0, 0, word(shared)); }

constexpr auto kCreatesWithType = [](WindowSystemCall& call, Display*, auto, int, GLXContext shared) {
  created(call, shared);
};
constexpr auto kCreates = [](WindowSystemCall& call, Display*, auto, GLXContext shared) { created(call, shared); };
constexpr auto kMakesCurrent = [](WindowSystemCall& call, Display*, GLXDrawable, GLXDrawable, GLXContext context) {
  make_current(call, context);
};

}  // namespace

#define GLX_HOOK(...) GL_HOOK_AS(WindowSystemCall, __VA_ARGS__)

GLX_HOOK(glXCreateContext, kCreates);
GLX_HOOK(glXCreateContextAttribsARB, kCreates);
GLX_HOOK(glXCreateNewContext, kCreatesWithType);
GLX_HOOK(glXCreateContextWithConfigSGIX, kCreatesWithType);
GL_HOOK_AS(VoidWindowSystemCall, glXDestroyContext,
           [](WindowSystemCall& call, Display*, GLXContext context) { call.destroy_context(kContext, word(context)); });
GL_HOOK_AS(MakeCurrentCall, glXMakeCurrent,
           [](WindowSystemCall& call, Display*, GLXDrawable, GLXContext context) { make_current(call, context); });
GL_HOOK_AS(MakeCurrentCall, glXMakeContextCurrent, kMakesCurrent);
GLX_HOOK(glXMakeCurrentReadSGI, kMakesCurrent);
GLX_HOOK(glXCreatePbuffer, [](WindowSystemCall& call, Display* display, GLXFBConfig config, const int* attributes) {
  uint64_t width = 0, height = 0;
  for (; attributes != nullptr && attributes[0] != None; attributes += 2) {
    if (attributes[0] == GLX_PBUFFER_WIDTH) width = std::max(attributes[1], 0);
    if (attributes[0] == GLX_PBUFFER_HEIGHT) height = std::max(attributes[1], 0);
  }
  created_pbuffer(call, display, config, width * height);
});
GLX_HOOK(glXCreateGLXPbufferSGIX, [](WindowSystemCall& call, Display* display, GLXFBConfig config, uint64_t width,
                                     uint64_t height) { created_pbuffer(call, display, config, width * height); });
GLX_HOOK(glXCreatePixmap, kCreatesPixmap);
GLX_HOOK(glXCreateGLXPixmap, kCreatesPixmap);
GLX_HOOK(glXCreateGLXPixmapMESA, kCreatesPixmap);
GLX_HOOK(glXCreateGLXPixmapWithConfigSGIX, kCreatesPixmap);
GL_HOOK_AS(VoidWindowSystemCall, glXDestroyPbuffer, kDestroysSurface);
GL_HOOK_AS(VoidWindowSystemCall, glXDestroyGLXPbufferSGIX, kDestroysSurface);
GL_HOOK_AS(VoidWindowSystemCall, glXDestroyPixmap, kDestroysSurface);
GL_HOOK_AS(VoidWindowSystemCall, glXDestroyGLXPixmap, kDestroysSurface);
// The server frees a connection's surfaces when it closes.
GL_HOOK_AS(VoidWindowSystemCall, XCloseDisplay, [](WindowSystemCall& call, Display* display) {
  if (has_made_surfaces) call.end(Op::destroy, Resource::egl_display, word(display));
});

GL_HOOK_AS(Call, glXSwapBuffers, kPresents);
GL_HOOK_AS(Call, glXQueryExtension, kOnlyReached);
GL_HOOK_AS(Call, glXQueryVersion, kOnlyReached);
GL_HOOK_AS(Call, glXChooseVisual, kOnlyReached);
GL_HOOK_AS(Call, glXChooseFBConfig, kOnlyReached);

// Mesa no longer ships osmesa.h, but the library is still how many clusters render.
namespace osmesa {
using Create = void* (*)(GLenum, void*);
using CreateExt = void* (*)(GLenum, GLint, GLint, GLint, void*);
using CreateAttribs = void* (*)(const int*, void*);
using Destroy = void (*)(void*);
using MakeCurrent = GLboolean (*)(void*, void*, GLenum, GLsizei, GLsizei);
constexpr auto kCreates = [](WindowSystemCall& call, auto, void* shared) { created(call, shared); };
}  // namespace osmesa

GPULEAK_HOOK(OSMesaCreateContext, osmesa::Create, WindowSystemCall, {}, osmesa::kCreates);
GPULEAK_HOOK(OSMesaCreateContextAttribs, osmesa::CreateAttribs, WindowSystemCall, {}, osmesa::kCreates);
GPULEAK_HOOK(OSMesaCreateContextExt, osmesa::CreateExt, WindowSystemCall, {},
             [](WindowSystemCall& call, GLenum, GLint, GLint, GLint, void* shared) { created(call, shared); });
GPULEAK_HOOK(OSMesaDestroyContext, osmesa::Destroy, VoidWindowSystemCall, {},
             [](WindowSystemCall& call, void* context) {
               // Unlike the others, OSMesa does not wait for a context to be let go.
               if (current_gl_context != nullptr && current_gl_context->handle == word(context))
                 call.make_current(kContext, 0, 0);
               call.destroy_context(kContext, word(context));
             });
GPULEAK_HOOK(OSMesaMakeCurrent, osmesa::MakeCurrent, WindowSystemCall, {},
             [](WindowSystemCall& call, void* context) { make_current(call, context, osmesa_resolver); });

}  // namespace gpuleak
