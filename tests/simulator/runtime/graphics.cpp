// OpenGL objects as CUDA resources. GL's memory cannot be reached from here, so a mapped buffer is scratch memory, and
// a mapped image is the largest array of four floats, whose copies do nothing.
#include <sys/mman.h>

#include "call.h"

using namespace simulator;

namespace {

CUgraphicsResource* as_driver(cudaGraphicsResource_t* resources) {
  return reinterpret_cast<CUgraphicsResource*>(resources);
}

}  // namespace

extern "C" {

cudaError_t cudaGraphicsGLRegisterBuffer(cudaGraphicsResource_t* resource, GLuint buffer, unsigned flags) {
  return call_in_context(&Driver::cuGraphicsGLRegisterBuffer, as_driver(resource), buffer, flags);
}

cudaError_t cudaGraphicsGLRegisterImage(cudaGraphicsResource_t* resource, GLuint image, GLenum target, unsigned flags) {
  return call_in_context(&Driver::cuGraphicsGLRegisterImage, as_driver(resource), image, target, flags);
}

cudaError_t cudaGraphicsUnregisterResource(cudaGraphicsResource_t resource) {
  return call_in_context(&Driver::cuGraphicsUnregisterResource, reinterpret_cast<CUgraphicsResource>(resource));
}

cudaError_t cudaGraphicsMapResources(int count, cudaGraphicsResource_t* resources, cudaStream_t stream) {
  return call_in_context(&Driver::cuGraphicsMapResources, count, as_driver(resources), stream);
}

cudaError_t cudaGraphicsUnmapResources(int count, cudaGraphicsResource_t* resources, cudaStream_t stream) {
  return call_in_context(&Driver::cuGraphicsUnmapResources, count, as_driver(resources), stream);
}

cudaError_t cudaGraphicsResourceGetMappedPointer(void** pointer, size_t* bytes, cudaGraphicsResource_t /*resource*/) {
  constexpr size_t kBytes = size_t{1} << 30;
  static void* const scratch =
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (bytes != nullptr) *bytes = kBytes;
  return give(pointer, scratch);
}

cudaError_t cudaGraphicsSubResourceGetMappedArray(cudaArray_t* array, cudaGraphicsResource_t resource,
                                                  unsigned /*index*/, unsigned /*level*/) {
  return give(array, reinterpret_cast<cudaArray_t>(resource));
}

cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* format, cudaExtent* extent, unsigned* flags,
                             cudaArray_t /*array*/) {
  if (format != nullptr) *format = {32, 32, 32, 32, cudaChannelFormatKindFloat};
  if (extent != nullptr) *extent = {16384, 16384, 2048};
  if (flags != nullptr) *flags = cudaArrayLayered;
  return cudaSuccess;
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* copy, cudaStream_t /*stream*/) {
  return report(copy == nullptr ? CUDA_ERROR_INVALID_VALUE : ensure_context());
}

}  // extern "C"
