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
    case heap: return "free";
    case Resource::mmap: return "munmap";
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

// As against the plumbing of libc, std::thread and Python's threading.
bool starts_threads_for_itself(const Frame& frame) {
  const std::string name = short_function(frame.function.value_or("std::")), file = frame.file.value_or("");
  const bool is_standard_python = frame.language == Language::python && file.find("-packages/") == file.npos;
  return !is_standard_python && !name.starts_with("std::") && !name.starts_with("pthread_") &&
         !name.starts_with("thrd_") && !name.starts_with("_") && file.find("/include/c++/") == file.npos;
}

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
    say_by_kind();
    if (finding_.known_as && cause_.known->role == Role::resident) {
      finding_.summary = fmt::format("{}: {}", *finding_.known_as, finding_.summary);
      finding_.advice = cause_.known->advice;
    } else if (finding_.known_as) {
      finding_.summary = fmt::format("{}'s pool: {}", *finding_.known_as, finding_.summary);
      finding_.advice +=
          fmt::format(" This line only needed more room; to see who holds the memory, use {}.", cause_.known->advice);
    }
    if (finding_.backward)
      finding_.summary += fmt::format(" It is allocated by {}, in the backward pass.", *finding_.backward);
  }

 private:
  void say_by_kind() {
    if (cause_.excuse) return excused();
    if (cause_.resource == "segment") return segments();
    switch (cause_.kind) {
      case Kind::copy_on_write: return copy_on_write();
      case Kind::fragmentation: return fragmentation();
      case Kind::thread_migration: return migration();
      case Kind::thread_growth: return thread_growth();
      case Kind::unexplained: return unexplained();
      case Kind::high_water: return high_water();
      case Kind::misuse: return misuse();
      case Kind::bounded:
      case Kind::unmatched: return note();
      default: return leak();
    }
  }

  std::string objects() const { return count_text(finding_.live.objects.value_or(0), noun_); }
  std::string amount() const {
    if (finding_.bytes_error.value_or(0) != 0)
      return fmt::format("About {} ({} ± {}, sampled)", objects(), grown(), size_text(*finding_.bytes_error));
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
    finding_.evidence = rises() + beside();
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
    if (cause_.resource == "tensor")
      finding_.advice =
          "Something keeps these tensors, or a graph or a view that holds them. Keep loss.item(), out.detach().cpu() "
          "or view.clone() instead, or drop the reference.";
    if (cause_.domain == "torch" && cause_.resource != "tensor")
      finding_.advice = "Something keeps these pinned tensors. Drop them after the copy, or reuse one.";
    if (cause_.domain == "host") advise_on_host_leak();
    explain_mechanism();
  }

  void advise_on_host_leak() {
    const Provenance& provenance = evidence_.origin(cause_.site()).provenance;
    const auto innermost_user =
        std::ranges::find_if(finding_.stack, [](const Frame& frame) { return frame.user && frame.line; });
    if (provenance.in_torch) {
      finding_.advice =
          "Something keeps these tensors, or a graph that holds them. Keep loss.item() or out.detach() instead, or "
          "drop the reference.";
    } else if (provenance.in_interpreter ||
               (innermost_user != finding_.stack.end() && innermost_user->language == Language::python)) {
      finding_.advice =
          "Either your code keeps what this line makes, in a list, dict or cache, or the native code that it calls "
          "does not free it. The stack shows which.";
    } else {
      finding_.advice = cause_.resource == "mmap"
                            ? "Unmap each mapping, with the whole length that it was mapped with."
                            : "Free each block when its step is done, or give it an owner that does.";
    }
  }

  void excused() {
    finding_.evidence = rises();
    finding_.advice = "Nothing, unless that is more than you meant it to hold.";
    switch (*cause_.excuse) {
      case Excuse::set_up:
        finding_.summary = fmt::format("{} built up during one phase, and then stopped.", amount());
        break;
      case Excuse::creeping:
        finding_.summary = fmt::format("{} crept up here: under 1 MiB, or under 100 MiB an hour.", amount());
        break;
      case Excuse::one_job:
        finding_.summary =
            fmt::format("{} built up within a single call or tool run, which may be its result.", amount());
        finding_.advice = "If it should stay level, mark its steps with gpuleak.step(), or run it for over 10 minutes.";
        break;
      case Excuse::first_touch:
        finding_.summary =
            fmt::format("Resident memory rose by {}, as memory that was allocated earlier is first touched.", grown());
    }
  }

  void copy_on_write() {
    finding_.summary = fmt::format(
        "This forked process has copied {} of its parent's pages by writing to them, with no allocation.", grown());
    finding_.evidence = rises();
    finding_.advice =
        "In Python even reading an object writes its reference count. Keep large data sets in numpy arrays, tensors or "
        "Arrow tables, not in lists and dicts.";
  }

  void fragmentation() {
    finding_.summary = fmt::format(
        "Resident memory grew by {} while live bytes did not: the allocator keeps holes that are too small to reuse.",
        grown());
    finding_.evidence = rises() + " The line is the busiest allocation.";
    finding_.advice =
        "Copy small, lasting results out of large buffers, and do not shrink those in place. Or try "
        "MALLOC_MMAP_THRESHOLD_=32768, or jemalloc.";
  }

  void segments() {
    const bool is_wasted = static_cast<double>(finding_.live.bytes.value_or(0)) >= 1.5 * cause_.tensor_peak &&
                           finding_.severity != Severity::note;
    finding_.summary =
        fmt::format("PyTorch's cache {} {}; live tensors peaked at {}.",
                    cause_.kind == Kind::unmatched ? "holds" : "grew to", grown(), size_text(cause_.tensor_peak));
    finding_.evidence = cause_.kind == Kind::fragmentation
                            ? rises() + " The tensors do not grow."
                            : "No tensor leaks. The line is whichever needed the most room.";
    finding_.advice =
        is_wasted
            ? "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or bucket batch sizes so that blocks are reused."
        : cause_.kind == Kind::high_water
            ? "Not a leak, but a larger batch will take more. Bucket or cap batch sizes, or run the largest first."
            : "Nothing: it is reused. torch.cuda.empty_cache() gives back what is free.";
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

  std::string grown() const { return size_text(finding_.live.bytes.value_or(0)); }

  std::string probes_text() const {
    const Kept& kept = *cause_.kept;
    return fmt::format("Measured: {} kept across {}{} ({}).", size_text(kept.bytes), kept.call,
                       kept.only_on_new_threads ? " on each new thread" : "", count_text(kept.probes, "probe"));
  }

  std::string thread_evidence() const {
    if (cause_.kept) return probes_text() + " " + rises();
    return fmt::format("{} That is consistent with {} for each new thread; it was not measured directly.", rises(),
                       size_text(*cause_.bytes_per_thread));
  }

  // The library that starts the threads matters as much as the user's line above it.
  std::string thread_advice(const char* otherwise) const {
    const Stack starter = finding_.threads.started_by.value_or(Stack{});
    const auto is_data_parallel = [](const Frame& frame) {
      return frame.file.value_or("").ends_with("/nn/parallel/data_parallel.py");
    };
    if (std::ranges::any_of(starter, is_data_parallel))
      return "nn.DataParallel starts new threads for every forward pass. Use DistributedDataParallel, or give each "
             "device a dedicated thread for this work.";
    const auto library = std::ranges::find_if(
        starter, [](const Frame& frame) { return frame.user || starts_threads_for_itself(frame); });
    if (library == starter.end() || library->user) return otherwise;
    return fmt::format("{} The threads are started by {}, so a pool of your own around it will not help.", otherwise,
                       short_function(library->function.value_or("")) + " in " +
                           base_name(library->file.value_or(library->module.value_or(""))));
  }

  void migration() {
    const std::string threads = count_text(finding_.threads.count, "thread");
    finding_.advice = thread_advice("Give each context one dedicated thread that lasts, and send the work to it.");
    if (!cause_.is_metered) {
      finding_.summary =
          fmt::format("A context keeps moving to new threads, {} so far. Some drivers keep memory for each.", threads);
      finding_.evidence =
          fmt::format("The count of threads rose in {} of {} windows. No meter shows growth from it here.",
                      cause_.growth.windows_risen, cause_.growth.windows);
      return;
    }
    finding_.summary = fmt::format(
        "{} moved across {}, and the driver keeps {} for each: {} so far, with every call balanced.",
        finding_.contexts.count > 1 ? count_text(finding_.contexts.count, "context") + " have" : "A context has",
        threads, size_text(*cause_.bytes_per_thread), grown());
    finding_.evidence = thread_evidence();
  }

  void thread_growth() {
    const std::string threads = count_text(finding_.threads.count, "thread");
    finding_.advice = thread_advice("Do this work on threads that last.");
    if (cause_.is_metered) {
      finding_.summary = fmt::format("{} have used CUDA and gone, and the driver keeps {} for each: {} so far.",
                                     threads, size_text(*cause_.bytes_per_thread), grown());
      finding_.evidence = thread_evidence();
      return;
    }
    finding_.summary =
        fmt::format("{} left behind by {} that came and went{}.", amount(), threads,
                    cause_.bytes_per_thread ? fmt::format(", {} each", size_text(*cause_.bytes_per_thread)) : "");
    finding_.evidence = rises() + beside();
    finding_.advice += fmt::format(" Or call {} before each thread ends.", release_call(site_.key.resource));
  }

  void unexplained() {
    if (cause_.domain == "host") {
      finding_.summary = fmt::format("Resident memory grew by {} that no traced allocation accounts for.", grown());
      finding_.evidence = rises();
      finding_.advice =
          "It comes from a driver, an allocator that is linked in, or raw system calls. Compare /proc/PID/smaps at two "
          "times to see which mapping grows.";
      return;
    }
    finding_.summary =
        fmt::format("{} grew by {} that no traced object accounts for.",
                    cause_.is_device_wide ? "The whole device's memory" : "This process's GPU memory", grown());
    finding_.evidence = rises() + (cause_.kept             ? " " + probes_text()
                                   : cause_.is_device_wide ? " Another job may be the cause."
                                                           : "");
    finding_.advice =
        cause_.kept
            ? fmt::format(
                  "The driver keeps memory across {}. Call it less often, or report that to the driver's vendor.",
                  cause_.kept->call)
        : cause_.is_device_wide
            ? "Run it alone on the device, or where NVML sees the process (driver 565.57 or later, or --pid=host)."
            : cross_check_advice();
  }

  const char* cross_check_advice() const {
    const auto& counts = evidence_.trace.ledger->totals().cross_checks;
    if (counts[static_cast<size_t>(CrossCheck::missed)] != 0)
      return "CUPTI saw allocations that went past the hooks, so a library may hold it. Nsight Systems can name which.";
    if (counts[static_cast<size_t>(CrossCheck::matched)] != 0)
      return "CUPTI saw nothing go past the hooks, so the driver holds it: send its vendor the JSON report.";
    return "Run with --cupti to see whether a library allocates past the hooks. If none does, the driver holds it: "
           "send its vendor the JSON report.";
  }

  std::string beside() const {
    return cause_.metered_beside == 0
               ? ""
               : fmt::format(" The driver's own memory grew by {} with it.", size_text(cause_.metered_beside));
  }

  void high_water() {
    const auto& steps = finding_.records;
    finding_.summary = fmt::format("Stepped up {} times, from {} to {}, when a request set a record.", steps.size(),
                                   size_text(steps.front().held_bytes), size_text(steps.back().held_bytes));
    finding_.evidence = fmt::format("The steps grow rarer; the last came at {}, for a request of {}.",
                                    duration_text(steps.back().seconds), size_text(steps.back().request_bytes));
    if (finding_.headroom_bytes)
      finding_.summary += fmt::format(" {} of headroom is left.", size_text(*finding_.headroom_bytes));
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
      finding_.evidence = fmt::format("Last rose at {}.", duration_text(cause_.last_rise));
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
