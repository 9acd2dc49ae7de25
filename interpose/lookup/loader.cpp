#include "interpose/lookup/loader.h"

#include <dlfcn.h>

#include "interpose/audit/audit.h"
#include "interpose/hook/next.h"
#include "interpose/hook/rows.h"
#include "interpose/lookup/namesakes.h"
#include "interpose/pool/frameworks.h"
#include "runtime/record/hook_scope.h"

namespace gpuleak {
namespace {

constinit Next<void*(void*, const char*)> next_dlsym("dlsym");
constinit Next<int(void*)> next_dlclose("dlclose");

std::atomic<bool> is_following;

struct Errand {
  bool is_wanted;
  void (*then)();
};
constinit thread_local Errand errand{};

void catch_up() {
  const ModuleChanges changes = update_modules();
  if (changes.has_unloaded) forget_unloaded_providers();
  restore_namesakes(changes.new_slots);
  audit_new_modules(changes.new_slots);
  attach_to_pools(changes.new_slots);
}

}  // namespace

void* real_dlsym(void* handle, const char* name) {
  void* found = next_dlsym.get()(handle, name);
  asm volatile("" : "+r"(found));  // no tail call, or RTLD_NEXT would count from our caller
  return found;
}

int real_dlclose(void* handle) { return next_dlclose.get()(handle); }

// dlsym calls an indirect function's resolver with the loader's main lock held. That lock keeps the list of modules
// still, and it is the only one of the loader's that glibc resets in a forked child.
extern "C" auto resolve_with_loader_locked() -> void (*)() {
  if (const Errand wanted = std::exchange(errand, {}); wanted.is_wanted) {
    catch_up();
    if (wanted.then != nullptr) wanted.then();
  }
  return [] {};
}
extern "C" [[gnu::visibility("default"), gnu::ifunc("resolve_with_loader_locked")]] void gpuleak_lock_loader();

void follow_loader(void (*then)()) {
  if (!is_following) return;
  const OwnWork own_work;
  errand = {true, then};
  real_dlsym(RTLD_DEFAULT, "gpuleak_lock_loader");
}

void start_following_loader() {
  module_slots();
  is_following = true;
  follow_loader();
}

#pragma GCC visibility push(default)
extern "C" {

// The start-up code that compilers link into every module calls this, if it exists, after the module has been relocated
// and before its first constructor. It was meant for gprof, whose programs bring their own.
void __gmon_start__() { start_following_loader(); }

int dlclose(void* handle) noexcept {
  follow_loader(audit_bindings);
  const int result = real_dlclose(handle);
  if (result == 0) follow_loader();
  return result;
}
}
#pragma GCC visibility pop

}  // namespace gpuleak
