// Memory and objects that CUDA shares with other APIs.
#include "interpose/cuda/cuda_call.h"
#include "interpose/gl/current_context.h"
// The typedefs need the API's own types first.
#define EGL_NO_X11
#include <cudaEGL.h>
#include <cudaEGLTypedefs.h>
#include <cudaGL.h>
#include <cudaGLTypedefs.h>

// VDPAU's header is not needed for these.
using PFN_cuVDPAUCtxCreate_v3010 = CUresult (*)(CUcontext*, unsigned, CUdevice, uint32_t, void*);
using PFN_cuVDPAUCtxCreate_v3020 = PFN_cuVDPAUCtxCreate_v3010;
using PFN_cuGraphicsVDPAURegisterVideoSurface_v3010 = CUresult (*)(CUgraphicsResource*, uint32_t, unsigned);
using PFN_cuGraphicsVDPAURegisterOutputSurface_v3010 = PFN_cuGraphicsVDPAURegisterVideoSurface_v3010;

namespace gpuleak {
namespace {

using enum Resource;

class MapCall : public CudaCall {
 public:
  using CudaCall::CudaCall;

  bool finish() {
    if (result == CUDA_ERROR_ALREADY_MAPPED) misuse(graphics_map, Misuse::already_mapped);
    return CudaCall::finish();
  }
};

// A registration keeps the storage of what it names, even once that has been deleted.
void register_graphics(CudaCall& call, CUgraphicsResource registration, Resource resource, uint64_t name) {
  call.acquire(graphics_resource, registration);
  if (resource != egl_image && current_gl_context == nullptr) return;
  record({.context = resource != egl_image ? current_gl_context->handle : 0,
          .handle = word(registration),
          .related = name,
          .op = Op::hold,
          .resource = graphics_resource,
          .related_resource = resource});
}

constexpr auto kMaps = [](MapCall& call, unsigned count, CUgraphicsResource* resources) {
  for (CUgraphicsResource resource : std::span(resources, count)) call.acquire(graphics_map, resource);
};
constexpr auto kUnmaps = [](CudaRelease& call, unsigned count, CUgraphicsResource* resources) {
  if (resources == nullptr || count == 0) return;
  for (CUgraphicsResource resource : std::span(resources, call.succeeded() ? count : 1))
    call.release(graphics_map, resource);
};

}  // namespace

CUDA_HOOK_AS(CudaNewContext<CudaCall>, cuGLCtxCreate, 2000, , kCreates<cuda_context>);
CUDA_HOOK_AS(CudaNewContext<CudaCall>, cuGLCtxCreate, 3020, _v2, kCreates<cuda_context>);
CUDA_HOOK(cuVDPAUCtxCreate, 3010, , kCreates<cuda_context>);
CUDA_HOOK(cuVDPAUCtxCreate, 3020, _v2, kCreates<cuda_context>);

CUDA_HOOK(cuGraphicsGLRegisterBuffer, 3000, ,
          [](CudaCall& call, CUgraphicsResource* out, GLuint name) { register_graphics(call, *out, buffer, name); });
CUDA_HOOK(cuGraphicsGLRegisterImage, 3000, , [](CudaCall& call, CUgraphicsResource* out, GLuint name, GLenum target) {
  register_graphics(call, *out, target == GL_RENDERBUFFER ? renderbuffer : texture, name);
});
CUDA_HOOK(cuGraphicsEGLRegisterImage, 7000, , [](CudaCall& call, CUgraphicsResource* out, EGLImageKHR image) {
  register_graphics(call, *out, egl_image, word(image));
});
CUDA_HOOK(cuGraphicsVDPAURegisterVideoSurface, 3010, , kCreates<graphics_resource>);
CUDA_HOOK(cuGraphicsVDPAURegisterOutputSurface, 3010, , kCreates<graphics_resource>);
CUDA_RELEASE(cuGraphicsUnregisterResource, 3000, , kDestroys<graphics_resource>);
CUDA_STREAM_HOOKS(MapCall, cuGraphicsMapResources, 3000, 7000, kMaps);
CUDA_STREAM_HOOKS(CudaRelease, cuGraphicsUnmapResources, 3000, 7000, kUnmaps);
CUDA_HOOK(cuEventCreateFromEGLSync, 9000, , kCreates<event>);

CUDA_HOOK(cuImportExternalMemory, 10000, , [](CudaCall& call, CUexternalMemory* out, const auto* description) {
  call.acquire(external_memory, *out, description->size);
});
CUDA_HOOK(cuExternalMemoryGetMappedBuffer, 10000, , kCreates<external_buffer>);
CUDA_RELEASE(cuDestroyExternalMemory, 10000, , kDestroys<external_memory>);
CUDA_HOOK(cuImportExternalSemaphore, 10000, , kCreates<external_semaphore>);
CUDA_RELEASE(cuDestroyExternalSemaphore, 10000, , kDestroys<external_semaphore>);

}  // namespace gpuleak
