// The second door. dlsym answers according to who calls it, so every look-up that is not ours leaves by a tail jump,
// with the program's return address in place. dlopen is never wrapped: it searches its caller's RUNPATH.
#include <dlfcn.h>

#include "interpose/audit/audit.h"
#include "interpose/hook/call.h"
#include "interpose/hook/rows.h"
#include "runtime/record/this_thread.h"

namespace gpuleak {
namespace {

constinit Borrowed<decltype(&dlsym)> real_dlsym("dlsym");
constinit Borrowed<int (*)(void*)> real_dlclose("dlclose");

bool is_ours(const void* address) { return is_our_address(reinterpret_cast<uintptr_t>(address)); }

// The libraries that the caller was loaded with, which RTLD_DEFAULT searches after the global ones.
void* find_in_scope_of(const void* caller, const char* name) {
  const auto module = module_at(reinterpret_cast<uintptr_t>(caller));
  void* handle = module && module->path()[0] != '\0' ? dlopen(module->path(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (handle == nullptr) return nullptr;
  void* found = real_dlsym.get()(handle, name);
  real_dlclose.get()(handle);
  return is_ours(found) ? nullptr : found;
}

// What dlsym would have found without this library, with dlerror() as it would have been.
void* find_without_us(void* handle, const char* name, const void* caller) {
  void* found = real_dlsym.get()(handle, name);
  if (!is_ours(found) && handle != RTLD_NEXT) return found;
  found = real_dlsym.get()(RTLD_NEXT, name);
  if (found != nullptr || handle != RTLD_DEFAULT) return found;
  found = find_in_scope_of(caller, name);
  if (found == nullptr) found = real_dlsym.get()(RTLD_NEXT, name);
  asm volatile("" : "+r"(found));  // no tail call: RTLD_NEXT must count from this library
  return found;
}

bool is_main_program(const void* address) {
  const auto module = module_at(reinterpret_cast<uintptr_t>(address));
  return module && module->path()[0] == '\0';
}

}  // namespace

struct Route {
  void* answer;
  decltype(&dlsym) jump_to;
};

extern "C" [[gnu::used]] Route route_dlsym(void* handle, const char* name, const void* caller) {
  audit_new_modules();
  HookRow* row = name == nullptr ? nullptr : find_row(name);
  // A library that asks for the next definition is another interposer, which is already behind our hook.
  if (row == nullptr || (handle == RTLD_NEXT && !is_main_program(caller))) return {nullptr, real_dlsym.get()};
  return {wrap(*row, find_without_us(handle, name, caller), Door::dlsym), nullptr};
}

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  .cfi_startproc
  endbr64
  mov (%rsp), %rdx
  sub $24, %rsp
  .cfi_adjust_cfa_offset 24
  mov %rdi, (%rsp)
  mov %rsi, 8(%rsp)
  call route_dlsym
  mov (%rsp), %rdi
  mov 8(%rsp), %rsi
  add $24, %rsp
  .cfi_adjust_cfa_offset -24
  test %rdx, %rdx
  jz 1f
  jmp *%rdx
1:
  ret
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");
#elif defined(__aarch64__)
// The hint is `bti c`, and a jump through x16 may land on another such pad.
asm(R"(
  .pushsection .text
  .balign 4
  .globl dlsym
  .type dlsym, %function
dlsym:
  .cfi_startproc
  hint 34
  stp x29, x30, [sp, -32]!
  .cfi_def_cfa_offset 32
  .cfi_offset x29, -32
  .cfi_offset x30, -24
  mov x29, sp
  stp x0, x1, [sp, 16]
  mov x2, x30
  bl route_dlsym
  mov x16, x1
  cbz x16, 1f
  ldp x0, x1, [sp, 16]
1:
  ldp x29, x30, [sp], 32
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
  cbz x16, 2f
  br x16
2:
  ret
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");
#endif

// Addresses mean something else once a library has gone.
extern "C" [[gnu::visibility("default")]] int dlclose(void* handle) noexcept {
  audit_before_unload();
  const uint64_t unloads = load_counts().unloads;
  const int result = real_dlclose.get()(handle);
  if (load_counts().unloads != unloads) {
    const OwnWork own_work;
    start_address_generation();
    forget_unloaded_providers();
  }
  return result;
}

}  // namespace gpuleak
