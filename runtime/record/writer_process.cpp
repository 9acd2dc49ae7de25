#include "runtime/record/writer_process.h"

#include <sys/file.h>
#include <sys/wait.h>

#include <cstdio>

#include "runtime/record/process_state.h"

// Sanitizers take over `clone`, but not its other name.
extern "C" int __clone(int (*)(void*), void* stack, int flags, void* argument, ...);

namespace gpuleak {
namespace {

// The children share our memory until the exec, and this thread sleeps meanwhile.
struct Launch {
  PageVector<char> program;
  std::array<char, 16> memory_text;
  std::array<const char*, 4> arguments;
  std::array<int, 2> descriptors;
  PageVector<char> stacks;
  bool has_failed = false;
};
constexpr size_t kStackSize = 32 << 10;

int become_writer(void* address) {
  Launch& launch = *static_cast<Launch*>(address);
  for (const int descriptor : launch.descriptors) syscall(SYS_fcntl, descriptor, F_SETFD, 0);
  const char* no_variables = nullptr;
  syscall(SYS_execve, launch.program.begin(), launch.arguments.data(), &no_variables);
  launch.has_failed = true;
  return 1;
}

// It ends at once, which leaves the writer an orphan in a session of its own: the job's signals and waits miss it.
int start_orphan(void* address) {
  Launch& launch = *static_cast<Launch*>(address);
  syscall(SYS_setsid);
  const int writer = __clone(become_writer, launch.stacks.begin() + kStackSize, CLONE_VM | CLONE_VFORK, &launch);
  if (launch.has_failed) syscall(SYS_wait4, writer, nullptr, __WALL, nullptr);
  return writer < 0 || launch.has_failed ? 1 : 0;
}

bool spawn(int memory, const EventBuffer::Job& job) {
  Launch launch{.descriptors = {memory, job.trace_descriptor}};
  if (!launch.program.make_room(2 * sizeof(Path)) || !launch.stacks.make_room(2 * kStackSize)) return false;
  find_beside_library(kWriterPath, {launch.program.begin(), 2 * sizeof(Path)});
  std::snprintf(launch.memory_text.data(), launch.memory_text.size(), "%d", memory);
  launch.arguments = {kWriterName, job.trace.data(), launch.memory_text.data(), nullptr};
  // With no exit signal there is no SIGCHLD, and the program's own wait() does not see this child.
  const int child = __clone(start_orphan, launch.stacks.begin() + 2 * kStackSize, CLONE_VM | CLONE_VFORK, &launch);
  int status = 0;
  if (child > 0) syscall(SYS_wait4, child, &status, __WALL, nullptr);
  return child > 0 && status == 0;
}

}  // namespace

EventBuffer* start_writer_process(const ProcessRecord& process, const Path& trace, int trace_descriptor) {
  const Descriptor memory(syscall(SYS_memfd_create, "gpuleak", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory) return nullptr;
  if (syscall(SYS_ftruncate, memory.get(), sizeof(EventBuffer)) != 0) {
    SignalsDeferred::withdraw_for(errno);
    return nullptr;
  }
  // Sealed, it cannot be cut under us. The lock lasts as long as the mapping, which tells the writer when we are gone.
  if (syscall(SYS_fcntl, memory.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0 ||
      syscall(SYS_flock, memory.get(), LOCK_EX) != 0)
    return nullptr;
  auto* buffer = static_cast<EventBuffer*>(pages_or_null(
      syscall(SYS_mmap, nullptr, sizeof(EventBuffer), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0)));
  if (buffer == nullptr) return nullptr;
  syscall(SYS_madvise, buffer, sizeof(EventBuffer), MADV_DONTFORK);
  syscall(SYS_madvise, buffer, sizeof(EventBuffer), MADV_DONTDUMP);

  const Settings& settings = recording_settings();
  EventBuffer::Job& job = buffer->job;
  job.layout = kLayout;
  job.fold_after = settings.fold_after;
  job.max_trace_size = settings.max_trace_size;
  job.process = process;
  job.trace_descriptor = trace_descriptor;
  job.watches_memory = watches_own_memory(settings);
  job.trace = trace;
  if (spawn(memory.get(), job)) return buffer;
  unmap_pages(buffer, sizeof(EventBuffer));
  return nullptr;
}

}  // namespace gpuleak
