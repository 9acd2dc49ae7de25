// Contexts from GLX and from OSMesa.
#include "interpose/gl/gl_call.h"
// Last, because Xlib's macros take common words.
#define GLX_GLXEXT_PROTOTYPES
#include <GL/glx.h>

namespace gpuleak {
namespace {

constexpr Resource kContext = Resource::glx_context;

void created(WindowSystemCall& call, const void* shared) { call.acquire(kContext, 0, 0, word(shared)); }

constexpr auto kCreatesWithType = [](WindowSystemCall& call, Display*, auto, int, GLXContext shared) {
  created(call, shared);
};
constexpr auto kCreates = [](WindowSystemCall& call, Display*, auto, GLXContext shared) { created(call, shared); };
constexpr auto kMakesCurrent = [](WindowSystemCall& call, Display*, GLXDrawable, GLXDrawable, GLXContext context) {
  call.make_current(kContext, 0, word(context));
};

}  // namespace

#define GLX_HOOK(...) GL_HOOK_AS(WindowSystemCall, __VA_ARGS__)

GLX_HOOK(glXCreateContext, kCreates);
GLX_HOOK(glXCreateContextAttribsARB, kCreates);
GLX_HOOK(glXCreateNewContext, kCreatesWithType);
GLX_HOOK(glXCreateContextWithConfigSGIX, kCreatesWithType);
GL_HOOK_AS(VoidWindowSystemCall, glXDestroyContext,
           [](WindowSystemCall& call, Display*, GLXContext context) { call.destroy_context(kContext, word(context)); });
GL_HOOK_AS(MakeCurrentCall, glXMakeCurrent, [](WindowSystemCall& call, Display*, GLXDrawable, GLXContext context) {
  call.make_current(kContext, 0, word(context));
});
GL_HOOK_AS(MakeCurrentCall, glXMakeContextCurrent, kMakesCurrent);
GLX_HOOK(glXMakeCurrentReadSGI, kMakesCurrent);
GL_HOOK_AS(Call, glXSwapBuffers, kDraws);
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
             [](WindowSystemCall& call, void* context) { call.make_current(kContext, 0, word(context)); });

}  // namespace gpuleak
