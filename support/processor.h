// What the recorder must know of each processor, apart from the dlsym hook's entry point.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gpuleak {

struct Registers {
  uintptr_t pc, sp, fp;
};

#if defined(__x86_64__)

inline constexpr uint64_t kDwarfFp = 6, kDwarfSp = 7, kDwarfReturnAddress = 16;
inline constexpr bool kHasLinkRegister = false;

[[gnu::always_inline]] inline Registers current_registers() {
  Registers now;
  asm volatile("lea 0(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2" : "=&a"(now.pc), "=&c"(now.sp), "=&d"(now.fp));
  return now;
}

inline uintptr_t without_signature(uintptr_t return_address) { return return_address; }

// At most this much of a thread's stack lies above glibc's descriptor of it.
inline size_t stack_above_descriptor(size_t) { return 4096; }

#elif defined(__aarch64__)

inline constexpr uint64_t kDwarfFp = 29, kDwarfSp = 31, kDwarfReturnAddress = 30;
inline constexpr bool kHasLinkRegister = true;

// Clobbering the link register makes the function save it first.
[[gnu::always_inline]] inline Registers current_registers() {
  Registers now;
  asm volatile("mov %2, x29; mov %1, sp; adr %0, ." : "=r"(now.pc), "=r"(now.sp), "=r"(now.fp) : : "x30");
  return now;
}

// The hint is xpaclri, which does nothing on a processor that does not sign return addresses.
inline uintptr_t without_signature(uintptr_t return_address) {
  register uintptr_t link asm("x30") = return_address;
  asm("hint 7" : "+r"(link));
  return link;
}

// Here every library's thread-local variables lie above the descriptor, and their size is not to be had.
inline size_t stack_above_descriptor(size_t stack_size) { return stack_size / 2; }

#else
#error "gpuleak runs on x86-64 and aarch64"
#endif

}  // namespace gpuleak
