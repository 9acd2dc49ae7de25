// Only a process's parent learns that a signal killed it, so the parent's trace says so. A wait is a cancellation
// point, and is often called from a signal handler.
#include <sys/resource.h>
#include <sys/wait.h>

#include "interpose/hook/next.h"
#include "runtime/record/recorder.h"

namespace gpuleak {
namespace {

constinit Next<pid_t(pid_t, int*, int, rusage*)> next_wait4("wait4");
constinit Next<pid_t(pid_t, int*, int)> next_waitpid("waitpid");
constinit Next<int(idtype_t, id_t, siginfo_t*, int)> next_waitid("waitid");

void note_killed(pid_t child, int signal) {
  if (is_in_own_work()) return;
  const OwnWork own_work;
  define(RecordType::killed_child, bytes_of(KilledChildRecord{mix(child, signal), child, signal}));
}

template <class Wait>
pid_t wait_with(int* status, Wait wait) {
  int own = 0;
  int* place = status != nullptr ? status : &own;
  const pid_t child = wait(place);
  if (child > 0 && WIFSIGNALED(*place)) note_killed(child, WTERMSIG(*place));
  return child;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

pid_t waitpid(pid_t child, int* status, int options) {
  return wait_with(status, [&](int* place) { return next_waitpid.get()(child, place, options); });
}
pid_t wait4(pid_t child, int* status, int options, rusage* usage) noexcept {
  return wait_with(status, [&](int* place) { return next_wait4.get()(child, place, options, usage); });
}
pid_t wait3(int* status, int options, rusage* usage) noexcept { return wait4(-1, status, options, usage); }
pid_t wait(int* status) { return waitpid(-1, status, 0); }

int waitid(idtype_t kind, id_t which, siginfo_t* child, int options) {
  const int result = next_waitid.get()(kind, which, child, options);
  if (result == 0 && child != nullptr && child->si_pid != 0 &&
      (child->si_code == CLD_KILLED || child->si_code == CLD_DUMPED))
    note_killed(child->si_pid, child->si_status);
  return result;
}
}
#pragma GCC visibility pop

}  // namespace gpuleak
