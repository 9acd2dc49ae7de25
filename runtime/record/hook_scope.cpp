#include "runtime/record/hook_scope.h"

#include "runtime/meters/memory_calls.h"
#include "runtime/record/buffered_log.h"
#include "runtime/stacks/native_walker.h"

namespace gpuleak {
namespace {

// Where the stack cannot be followed that far, the frame is taken to be there.
[[gnu::noinline]] bool is_on_stack(FrameMark mark, uintptr_t current_cfa) {
  if (this_thread.is_ours) return true;
  if (mark.cfa == current_cfa) return false;
  const int saved_errno = errno;
  NativeWalker walker;
  bool is_below = walker.stack_pointer() < mark.cfa, is_found = false;
  // From a signal stack that lies above the thread's, the walk comes down before it climbs.
  for (uintptr_t pc = 0; (pc = walker.next()) != 0;) {
    is_found = walker.stack_pointer() == mark.cfa && pc + 1 == without_signature(mark.return_address);
    const bool was_below = std::exchange(is_below, walker.stack_pointer() < mark.cfa);
    if (was_below && !is_below) break;
  }
  errno = saved_errno;
  return is_found || is_below;
}

}  // namespace

bool own_work_goes_on(uintptr_t current_cfa) {
  if (is_on_stack(this_thread.own_work, current_cfa)) return true;
  abandon_own_work();
  return false;
}

bool driver_call_goes_on(uintptr_t current_cfa) {
  if (is_on_stack(this_thread.driver_call, current_cfa)) return true;
  abandon_driver_call();
  return false;
}

void abandon_own_work() {
  if (std::exchange(this_thread.own_work, {}).cfa != 0) release_chunk_of_this_thread();
}

void abandon_driver_call() {
  this_thread.driver_call = {};
  end_memory_call();
}

}  // namespace gpuleak
