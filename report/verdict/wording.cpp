// What each finding says: what happened, how we know, and what to do.
#include <algorithm>

#include "report/model/words.h"
#include "report/verdict/describe.h"

namespace gpuleak {
namespace {

std::string_view release_call(Resource resource) {
  using enum Resource;
  switch (resource) {
    case thread: return "pthread_join";
    case cuda_context: return "cuCtxDestroy";
    case device_memory:
    case managed_memory:
    case external_buffer: return "cudaFree or cuMemFree";
    case pinned_memory: return "cudaFreeHost or cuMemFreeHost";
    case registered_memory: return "cudaHostUnregister";
    case pooled_memory: return "cudaFreeAsync or cuMemFreeAsync";
    case physical_memory:
    case physical_host_memory:
    case imported_memory: return "both cuMemUnmap and cuMemRelease";
    case address_range: return "cuMemAddressFree";
    case ipc_memory: return "cudaIpcCloseMemHandle";
    case array: return "cudaFreeArray or cuArrayDestroy";
    case memory_pool: return "cudaMemPoolDestroy";
    case stream: return "cudaStreamDestroy";
    case event: return "cudaEventDestroy";
    case graph: return "cudaGraphDestroy";
    case graph_exec: return "cudaGraphExecDestroy";
    case module: return "cuModuleUnload";
    case library: return "cuLibraryUnload";
    case link_state: return "cuLinkDestroy";
    case texture_object: return "cudaDestroyTextureObject";
    case surface_object: return "cudaDestroySurfaceObject";
    case external_memory: return "cudaDestroyExternalMemory";
    case external_semaphore: return "cudaDestroyExternalSemaphore";
    case graphics_resource: return "cudaGraphicsUnregisterResource";
    case graphics_map: return "cudaGraphicsUnmapResources";
    case egl_display: return "eglTerminate";
    case egl_context: return "eglDestroyContext";
    case egl_surface: return "eglDestroySurface";
    case egl_image: return "eglDestroyImage";
    case egl_sync: return "eglDestroySync";
    case glx_context: return "glXDestroyContext or OSMesaDestroyContext";
    case texture: return "glDeleteTextures";
    case buffer: return "glDeleteBuffers";
    case renderbuffer: return "glDeleteRenderbuffers";
    case framebuffer: return "glDeleteFramebuffers";
    case vertex_array: return "glDeleteVertexArrays";
    case program: return "glDeleteProgram";
    case shader: return "glDeleteShader";
    case sampler: return "glDeleteSamplers";
    case query: return "glDeleteQueries";
    case Resource::sync: return "glDeleteSync";
    case program_pipeline: return "glDeleteProgramPipelines";
    case transform_feedback: return "glDeleteTransformFeedbacks";
    case display_list: return "glDeleteLists";
    default: return "its release call";
  }
}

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

class Writer {
 public:
  Writer(Finding& finding, const Cause& cause, const std::vector<Cause>& others, Evidence& evidence)
      : finding_(finding),
        cause_(cause),
        others_(others),
        evidence_(evidence),
        site_(evidence.sites[cause.site()]),
        noun_(noun_of(finding.resource)) {}

  void write() {
    switch (cause_.kind) {
      case Kind::thread_migration: return migration();
      case Kind::high_water: return high_water();
      case Kind::misuse: return misuse();
      case Kind::bounded:
      case Kind::unmatched: return note();
      default: return leak();
    }
  }

 private:
  std::string objects() const { return count_text(finding_.live.objects.value_or(0), noun_); }
  std::string amount() const {
    return finding_.live.bytes.value_or(0) == 0 ? objects()
                                                : fmt::format("{} ({})", objects(), size_text(*finding_.live.bytes));
  }
  std::string place(uint64_t stack) const { return place_text(evidence_.stacks.frames(stack)); }

  std::string rises() const {
    const Growth& growth = cause_.growth;
    return fmt::format("{} in {} of {} windows, {}.", growth.of_peaks ? "Its peak rose" : "Rose", growth.windows_risen,
                       growth.windows, growth.stopped ? "until its loop ended" : "and is still rising");
  }

  const Site* misuse_of(Misuse misuse, bool of_same_resource) const {
    for (const Cause& other : others_) {
      const Site& site = evidence_.sites[other.site()];
      if (other.kind == Kind::misuse && site.key.detail == static_cast<uint8_t>(misuse) &&
          (!of_same_resource || site.key.resource == site_.key.resource) &&
          2 * *other.live.objects >= finding_.live.objects)
        return &site;
    }
    return nullptr;
  }

  void leak() {
    finding_.evidence = rises();
    if (cause_.growth.of_peaks) {
      finding_.summary = fmt::format("What this line holds at one time keeps growing, to {}.", amount());
      finding_.advice = "Something that sizes this request grows with every step. Bound it, or start it afresh.";
      return;
    }
    finding_.summary =
        fmt::format("{} piled up here{}.", amount(),
                    evidence_.sites.left(cause_.site()).objects == 0 ? ", released only at the end" : "");
    finding_.advice = fmt::format("Release each {} with {} when its step is done, or make one and reuse it.", noun_,
                                  release_call(site_.key.resource));
    for (const auto& [folder, advice] : kPackageAdvice)
      for (const Frame& frame : finding_.stack)
        if (!frame.user && frame.file.value_or("").find(folder) != std::string::npos) finding_.advice = advice;
    explain_mechanism();
  }

  // Balanced calls prove nothing, and that is when the user most needs telling why.
  void explain_mechanism() {
    const auto pinned = std::ranges::find_if(cause_.included, [this](const Cause& part) { return is_deferred(part); });
    if (site_.key.resource == Resource::thread) {
      const bool ended = site_.holder == Resource::thread;
      finding_.summary =
          fmt::format("{} started here {}.", objects(),
                      ended ? "ended and were not joined, so each keeps its stack" : "are still running");
      finding_.advice = ended ? "Join or detach each thread, or keep one worker for the whole run."
                              : "Let each thread finish, or hand the work to a pool of fixed size.";
    } else if (is_deferred(cause_) && site_.holder == Resource::thread_state) {
      finding_.summary =
          fmt::format("{} were destroyed at {} while still current on a thread, so they were never freed.", amount(),
                      place(site_.deferred_stack));
      finding_.advice = "Call eglReleaseThread(), or make no context current, before each thread ends.";
    } else if (is_deferred(cause_)) {
      const bool mapped = site_.holder == Resource::mapping;
      finding_.summary =
          fmt::format("{} were released at {}, but each is still {}.", amount(), place(site_.deferred_stack),
                      mapped ? "mapped" : "attached to a " + noun_of(traits(site_.holder).name));
      finding_.advice = mapped ? "Call cuMemUnmap too: the memory goes only after its last release and its last unmap."
                               : "Detach it before deleting it, or delete what it is attached to.";
    } else if (pinned != cause_.included.end()) {
      finding_.summary = fmt::format(
          "{} piled up here, and keep alive {} deleted while attached.", amount(),
          count_text(*pinned->live.objects, noun_of(traits(evidence_.sites[pinned->site()].key.resource).name)));
    } else if (const Site* no_context = misuse_of(Misuse::no_context, true)) {
      finding_.summary =
          fmt::format("{} piled up here: the delete at {} runs with no context current, and does nothing.", amount(),
                      place(no_context->key.stack));
      finding_.advice =
          "Delete it while its context is current: before letting the context go, and on the thread that has it.";
    } else if (const Site* unknown = misuse_of(Misuse::unknown_name, false)) {
      finding_.advice +=
          fmt::format(" The delete at {} names nothing that exists there: check its type and its context.",
                      place(unknown->key.stack));
    }
  }

  bool is_deferred(const Cause& cause) const {
    const Site& site = evidence_.sites[cause.site()];
    return site.deferred_stack != 0 && 2 * site.peak_deferred >= cause.live.objects;
  }

  void migration() {
    finding_.summary =
        fmt::format("A context keeps moving to new threads: {} so far.", count_text(finding_.threads.count, "thread"));
    finding_.evidence = rises();
    finding_.advice =
        "Drivers can keep memory for every thread that has had a context. Give each context one thread that lasts.";
  }

  void high_water() {
    const auto& steps = finding_.records;
    finding_.summary = fmt::format("Stepped up {} times, from {} to {}, when a request set a record.", steps.size(),
                                   size_text(steps.front().held_bytes), size_text(steps.back().held_bytes));
    finding_.evidence = fmt::format("The steps grow rarer; the last came at {}, for a request of {}.",
                                    duration_text(steps.back().seconds), size_text(steps.back().request_bytes));
    finding_.advice =
        "Not a leak, but a larger request will take more. Cap the request size, or reserve the largest at the start.";
  }

  void misuse() {
    const std::string times = count_text(finding_.live.objects.value_or(0), "time"),
                      call = finding_.call.value_or("A call");
    const auto say = [&](std::string what, const char* advice) {
      finding_.summary = fmt::format("{} ({}).", what, times);
      finding_.evidence = "Seen directly.";
      finding_.advice = advice;
    };
    switch (static_cast<Misuse>(site_.key.detail)) {
      case Misuse::no_context:
        return say(call + " ran with no context current, and did nothing", "Make the object's context current first.");
      case Misuse::unknown_name:
        return say(fmt::format("{} named a {} that does not exist in this context", call, noun_),
                   "Check for a second delete, the wrong type of object, or the wrong context.");
      case Misuse::exit_while_current:
        return say("A thread ended with this context still current",
                   "Call eglReleaseThread(), or make no context current, before the thread ends.");
      case Misuse::already_mapped:
        return say(call + " was given a resource that was still mapped", "Unmap after each map.");
      case Misuse::unregistered_while_mapped:
        return say("A graphics resource was unregistered while mapped", "Unmap it first.");
      default: return say("The driver refused " + call, "Check for a second release, or for the wrong release call.");
    }
  }

  void note() {
    if (cause_.growth.trend == Trend::undecided) {
      finding_.summary = fmt::format("{} built up here.", amount());
      finding_.evidence = "The run is too short to tell whether that goes on.";
      finding_.advice = "Run it for longer.";
    } else if (cause_.kind == Kind::bounded) {
      finding_.summary = fmt::format("Filled to {}, and levelled off.", amount());
      finding_.evidence = fmt::format(
          "Last rose at {}.",
          duration_text(
              evidence_.sites.timeline()[std::min(cause_.growth.last, evidence_.sites.timeline().slots())].seconds));
      finding_.advice = "Nothing, unless that is more than you meant it to hold.";
    } else if (site_.key.resource == Resource::graphics_map) {
      finding_.summary =
          fmt::format("{} mapped and never unmapped.", count_text(*finding_.live.objects, "graphics resource"));
      finding_.evidence = "It does not grow.";
      finding_.advice = "Unmap it before GL uses it again: until then, what GL sees is undefined.";
    } else {
      finding_.summary = fmt::format("{} acquired here and not released.", amount());
      finding_.evidence = "It does not grow.";
      finding_.advice = "Nothing: it goes when the process does.";
    }
  }

  Finding& finding_;
  const Cause& cause_;
  const std::vector<Cause>& others_;
  Evidence& evidence_;
  const Site& site_;
  const std::string noun_;
};

}  // namespace

void put_into_words(Finding& finding, const Cause& cause, const std::vector<Cause>& others, Evidence& evidence) {
  Writer(finding, cause, others, evidence).write();
}

}  // namespace gpuleak
