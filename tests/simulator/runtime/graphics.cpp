// OpenGL objects as CUDA resources.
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

}  // extern "C"
