// Memory and objects that CUDA shares with other APIs.
#include "interpose/cuda/cuda_call.h"
// The typedefs need the API's own types first.
#define EGL_NO_X11
#include <cudaEGL.h>
#include <cudaEGLTypedefs.h>
#include <cudaGL.h>
#include <cudaGLTypedefs.h>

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

constexpr auto kMaps = [](MapCall& call, unsigned count, CUgraphicsResource* resources) {
  for (CUgraphicsResource resource : std::span(resources, count)) call.acquire(graphics_map, resource);
};
constexpr auto kUnmaps = [](CudaRelease& call, unsigned count, CUgraphicsResource* resources) {
  if (resources == nullptr || count == 0) return;
  for (CUgraphicsResource resource : std::span(resources, call.succeeded() ? count : 1))
    call.release(graphics_map, resource);
};

}  // namespace

CUDA_HOOK(cuGraphicsGLRegisterBuffer, 3000, , kCreates<graphics_resource>);
CUDA_HOOK(cuGraphicsGLRegisterImage, 3000, , kCreates<graphics_resource>);
CUDA_HOOK(cuGraphicsEGLRegisterImage, 7000, , kCreates<graphics_resource>);
CUDA_RELEASE(cuGraphicsUnregisterResource, 3000, , kDestroys<graphics_resource>);
CUDA_STREAM_HOOKS(MapCall, cuGraphicsMapResources, 3000, 7000, kMaps);
CUDA_STREAM_HOOKS(CudaRelease, cuGraphicsUnmapResources, 3000, 7000, kUnmaps);
CUDA_HOOK(cuEventCreateFromEGLSync, 9000, , kCreates<event>);

CUDA_HOOK(cuImportExternalMemory, 10000, , kCreates<external_memory>);
CUDA_HOOK(cuExternalMemoryGetMappedBuffer, 10000, , kCreates<external_buffer>);
CUDA_RELEASE(cuDestroyExternalMemory, 10000, , kDestroys<external_memory>);
CUDA_HOOK(cuImportExternalSemaphore, 10000, , kCreates<external_semaphore>);
CUDA_RELEASE(cuDestroyExternalSemaphore, 10000, , kDestroys<external_semaphore>);

}  // namespace gpuleak
