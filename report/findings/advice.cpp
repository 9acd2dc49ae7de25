#include "report/findings/advice.h"

#include "report/findings/pool_wording.h"
#include "report/model/words.h"

namespace gpuleak {
namespace {

struct Release {
  Resource resource;
  std::string_view call, remark{};
};

constexpr Release kCuda[] = {
    {Resource::cuda_context, "cuCtxDestroy"},
    {Resource::device_memory, "cudaFree or cuMemFree"},
    {Resource::managed_memory, "cudaFree or cuMemFree"},
    {Resource::pinned_memory, "cudaFreeHost or cuMemFreeHost"},
    {Resource::registered_memory, "cudaHostUnregister"},
    {Resource::pooled_memory, "cudaFreeAsync or cuMemFreeAsync"},
    {Resource::physical_memory, "both cuMemUnmap and cuMemRelease"},
    {Resource::physical_host_memory, "both cuMemUnmap and cuMemRelease"},
    {Resource::imported_memory, "both cuMemUnmap and cuMemRelease"},
    {Resource::address_range, "cuMemAddressFree"},
    {Resource::ipc_memory, "cudaIpcCloseMemHandle"},
    {Resource::external_buffer, "cudaFree or cuMemFree"},
    {Resource::array, "cudaFreeArray or cuArrayDestroy"},
    {Resource::memory_pool, "cudaMemPoolDestroy"},
    {Resource::stream, "cudaStreamDestroy"},
    {Resource::event, "cudaEventDestroy"},
    {Resource::graph, "cudaGraphDestroy"},
    {Resource::graph_exec, "cudaGraphExecDestroy"},
    {Resource::module, "cuModuleUnload"},
    {Resource::library, "cuLibraryUnload"},
    {Resource::link_state, "cuLinkDestroy"},
    {Resource::texture_object, "cudaDestroyTextureObject"},
    {Resource::surface_object, "cudaDestroySurfaceObject"},
    {Resource::external_memory, "cudaDestroyExternalMemory"},
    {Resource::external_semaphore, "cudaDestroyExternalSemaphore"},
    {Resource::graphics_resource, "cudaGraphicsUnregisterResource"},
    {Resource::graphics_map, "cudaGraphicsUnmapResources"},
    {Resource::graph_allocation, "cudaFreeAsync or cuMemFreeAsync",
     "What a launched graph allocates outlives the graph, unless a node of it frees it."},
    {Resource::multicast_object, "cuMemRelease"},
    {Resource::user_object, "cudaUserObjectRelease"},
    {Resource::video_decoder, "cuvidDestroyDecoder"},
};

constexpr Release kEgl[] = {
    {Resource::egl_display, "eglTerminate"},      {Resource::egl_context, "eglDestroyContext"},
    {Resource::egl_surface, "eglDestroySurface"}, {Resource::egl_image, "eglDestroyImage"},
    {Resource::egl_sync, "eglDestroySync"},       {Resource::egl_stream, "eglDestroyStreamKHR"},
};

constexpr Release kGl[] = {
    {Resource::glx_context, "glXDestroyContext or OSMesaDestroyContext"},
    {Resource::texture, "glDeleteTextures"},
    {Resource::buffer, "glDeleteBuffers"},
    {Resource::renderbuffer, "glDeleteRenderbuffers"},
    {Resource::framebuffer, "glDeleteFramebuffers"},
    {Resource::vertex_array, "glDeleteVertexArrays"},
    {Resource::program, "glDeleteProgram"},
    {Resource::shader, "glDeleteShader"},
    {Resource::sampler, "glDeleteSamplers"},
    {Resource::query, "glDeleteQueries"},
    {Resource::sync, "glDeleteSync"},
    {Resource::program_pipeline, "glDeleteProgramPipelines"},
    {Resource::transform_feedback, "glDeleteTransformFeedbacks"},
    {Resource::display_list, "glDeleteLists"},
    {Resource::glx_surface, "glXDestroyPbuffer or glXDestroyPixmap"},
    {Resource::shared_framebuffer, "glDeleteFramebuffers"},
    {Resource::assembly_program, "glDeleteProgramsARB"},
    {Resource::memory_object, "glDeleteMemoryObjectsEXT"},
    {Resource::semaphore, "glDeleteSemaphoresEXT"},
};

constexpr Release kHost[] = {
    {Resource::thread, "pthread_join"},
    {Resource::heap, "free"},
    {Resource::mmap, "munmap"},
};

struct PackageAdvice {
  std::string_view folder, advice;
};
constexpr PackageAdvice kPackageAdvice[] = {
    {"/moderngl/",
     "Call release() on it when done; releasing a framebuffer or vertex array does not release what is attached. "
     "Or set ctx.gc_mode = \"auto\"."},
    {"/mujoco/", "Make one Renderer and reuse it, or close() each one when done."},
    {"/pyrender/",
     "pyrender uploads whatever is in the scene, hidden or not: remove_node() what you no longer draw, and "
     "delete() each renderer."},
};

Release release_of(Resource resource) {
  for (const auto table : std::initializer_list<std::span<const Release>>{kCuda, kEgl, kGl, kHost})
    if (const auto row = std::ranges::find(table, resource, &Release::resource); row != table.end()) return *row;
  return {resource, "its release call"};
}

const char* advice_on_host_leak(const Cause& cause, const Origin& origin, const Stack& stack) {
  const auto user = std::ranges::find_if(stack, [](const Frame& frame) { return frame.user && frame.line; });
  if (origin.in_torch) return "Something keeps these tensors. Find what refers to them, and drop that reference.";
  if (user == stack.end() ? origin.has_python : user->language == Language::python)
    return "Either your code keeps what this line makes, in a list, dict or cache, or the native code that it calls "
           "does not free it. The stack shows which.";
  return cause.label.resource == "mmap" ? "Unmap each mapping, with the whole length that it was mapped with."
                                        : "Free each block when its step is done, or give it an owner that does.";
}

}  // namespace

std::string_view release_call(Resource resource) { return release_of(resource).call; }

std::string advice_on_leak(const Cause& cause, const Profile& profile, const Stack& stack) {
  if (cause.label.is_block()) return advice_on_blocks(cause.label);
  if (cause.is_host()) return advice_on_host_leak(cause, profile.origin(cause.site()), stack);
  if (cause.label.domain == "torch")
    return "Something keeps these pinned tensors. Drop them after the copy, or reuse one.";
  for (const auto& [folder, advice] : kPackageAdvice)
    for (const Frame& frame : stack)
      if (!frame.user && frame.file.value_or("").find(folder) != std::string::npos) return std::string(advice);
  const Release release = release_of(profile.sites[cause.site()].key.resource);
  return fmt::format("Release each {} with {} when its step is done, or make one and reuse it.{}{}",
                     noun_of(cause.label.resource), release.call, release.remark.empty() ? "" : " ", release.remark);
}

}  // namespace gpuleak
