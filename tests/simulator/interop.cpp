// What belongs to someone else: another process (IPC), another API (external objects), or OpenGL and EGL.
#include <unistd.h>

#include <cstring>
#include <set>
#include <span>

#include "simulated_cuda.h"
#include "state.h"

using namespace simulator;

namespace {

template <typename IpcHandle>
void export_to(IpcHandle* handle, const Object& object) {
  const SimulatedIpcHandle content{static_cast<uint64_t>(getpid()), object.serial, object.bytes};
  required(handle) = {};
  std::memcpy(handle->reserved, &content, sizeof content);
}

template <typename IpcHandle>
SimulatedIpcHandle imported_from(const IpcHandle& handle) {
  SimulatedIpcHandle content{};
  std::memcpy(&content, handle.reserved, sizeof content);
  require(content.process != 0, CUDA_ERROR_INVALID_HANDLE);
  require(content.process != static_cast<uint64_t>(getpid()), CUDA_ERROR_INVALID_CONTEXT);
  return content;
}

CUresult register_graphics(CUgraphicsResource* resource, bool names_something) {
  return names_something ? create_in_context(resource, Kind::kGraphicsResource) : CUDA_ERROR_INVALID_VALUE;
}

// All of the resources change, or none does.
CUresult set_mapped(unsigned count, CUgraphicsResource* resources, CUstream stream, bool mapped) {
  return entry([&] {
    require(count != 0 && resources != nullptr);
    capture_of(stream);
    std::set<Object*> distinct;
    for (CUgraphicsResource resource : std::span(resources, count)) {
      Object& object = state().find(handle_of(resource), Kind::kGraphicsResource);
      require(distinct.insert(&object).second, CUDA_ERROR_INVALID_HANDLE);
      require((object.mappings != 0) != mapped, mapped ? CUDA_ERROR_ALREADY_MAPPED : CUDA_ERROR_NOT_MAPPED);
    }
    if (mapped) hide_for_interop_thread(**distinct.begin());
    for (Object* object : distinct) object->mappings = mapped ? 1 : 0;
  });
}

}  // namespace

extern "C" {

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr pointer) {
  return entry([&] {
    const auto region = state().region_holding(pointer);
    require(region != state().regions.end() && region->second.kind == Kind::kDeviceMemory);
    export_to(handle, region->second);
  });
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr* pointer, CUipcMemHandle handle, unsigned /*flags*/) {
  return entry([&] {
    require(pointer != nullptr);
    const SimulatedIpcHandle exported = imported_from(handle);
    Object memory = in_current_context(Kind::kIpcMemory, exported.bytes);
    memory.serial = exported.process << 40 | exported.serial;
    for (auto& [address, open] : state().regions) {
      if (open.kind != Kind::kIpcMemory || open.serial != memory.serial || open.owner != memory.owner) continue;
      ++open.references;
      *pointer = address;
      return;
    }
    *pointer = state().add_region(memory, state().addresses);
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* pointer, CUipcMemHandle handle, unsigned flags) {
  return cuIpcOpenMemHandle_v2(pointer, handle, flags);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr pointer) {
  return entry([&] {
    const auto region = state().regions.find(pointer);
    require(region != state().regions.end() && region->second.kind == Kind::kIpcMemory);
    if (--region->second.references == 0) state().remove_region(pointer, {Kind::kIpcMemory});
  });
}

CUresult cuIpcGetEventHandle(CUipcEventHandle* handle, CUevent event) {
  return entry([&] { export_to(handle, state().find(handle_of(event), Kind::kEvent)); });
}

CUresult cuIpcOpenEventHandle(CUevent* event, CUipcEventHandle handle) {
  return entry([&] {
    require(event != nullptr);
    imported_from(handle);
    assign(*event, state().add(in_current_context(Kind::kEvent)));
  });
}

CUresult cuImportExternalMemory(CUexternalMemory* memory, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC* description) {
  return entry([&] {
    require(memory != nullptr && required(description).size != 0);
    assign(*memory, state().add(in_current_context(Kind::kExternalMemory, description->size)));
  });
}

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr* pointer, CUexternalMemory memory,
                                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC* buffer) {
  return entry([&] {
    require(pointer != nullptr && buffer != nullptr);
    require(buffer->offset + buffer->size <= state().find(handle_of(memory), Kind::kExternalMemory).bytes);
    *pointer = state().add_region(in_current_context(Kind::kExternalBuffer, buffer->size), state().addresses);
  });
}

CUresult cuDestroyExternalMemory(CUexternalMemory memory) { return destroy(memory, Kind::kExternalMemory); }

CUresult cuImportExternalSemaphore(CUexternalSemaphore* semaphore,
                                   const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC* description) {
  return description == nullptr ? CUDA_ERROR_INVALID_VALUE : create_in_context(semaphore, Kind::kExternalSemaphore);
}

CUresult cuDestroyExternalSemaphore(CUexternalSemaphore semaphore) {
  return destroy(semaphore, Kind::kExternalSemaphore);
}

CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource* resource, GLuint buffer, unsigned /*flags*/) {
  return register_graphics(resource, buffer != 0);
}

CUresult cuGraphicsGLRegisterImage(CUgraphicsResource* resource, GLuint image, GLenum /*target*/, unsigned /*flags*/) {
  return register_graphics(resource, image != 0);
}

CUresult cuGraphicsEGLRegisterImage(CUgraphicsResource* resource, EGLImageKHR image, unsigned /*flags*/) {
  return register_graphics(resource, image != nullptr);
}

CUresult cuGraphicsUnregisterResource(CUgraphicsResource resource) {
  return destroy(resource, Kind::kGraphicsResource);
}

CUresult cuGraphicsMapResources(unsigned count, CUgraphicsResource* resources, CUstream stream) {
  return set_mapped(count, resources, stream, true);
}

CUresult cuGraphicsMapResources_ptsz(unsigned count, CUgraphicsResource* resources, CUstream stream) {
  return set_mapped(count, resources, per_thread(stream), true);
}

CUresult cuGraphicsUnmapResources(unsigned count, CUgraphicsResource* resources, CUstream stream) {
  return set_mapped(count, resources, stream, false);
}

CUresult cuGraphicsUnmapResources_ptsz(unsigned count, CUgraphicsResource* resources, CUstream stream) {
  return set_mapped(count, resources, per_thread(stream), false);
}

}  // extern "C"
