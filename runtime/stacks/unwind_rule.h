// How to get from one frame to its caller's, boiled down from .eh_frame to a single word that can be cached.
#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>

namespace gpuleak {

struct UnwindRule {
  enum Flag : uint8_t {
    kOutermost = 1,
    kInLinkRegister = 2,  // the return address is, so the frame can only have been interrupted
    kCfaFromFp = 4,       // else from the stack pointer
    kCfaIndirect = 8,     // the sum is where the CFA is stored: a realigned stack, or a signal frame
    kFpSaved = 16,
    kFpAtFp = 32,         // fp_offset counts from the frame pointer, not from the CFA
    kSignal = 64,         // the caller was interrupted, not calling
    kFromRegister = 128,  // both offsets count from the register that the CFA does, not from the CFA
  };

  int32_t cfa_offset = 0;
  int16_t fp_offset = 0;
  int8_t return_slot = 0;  // in words
  uint8_t flags = kOutermost;

  bool has(Flag flag) const { return (flags & flag) != 0; }
};
static_assert(sizeof(UnwindRule) == 8);

// `unwind_index` is a module's .eh_frame_hdr. What cannot be expressed ends the stack there.
UnwindRule find_unwind_rule(const uint8_t* unwind_index, uintptr_t pc);

#if defined(__aarch64__)
// A signal handler returns to two instructions that have no unwind information, with the interrupted registers on the
// stack: a siginfo_t, then a ucontext_t.
inline constexpr uint64_t kSignalReturnCode = 0xd4000001'd2801168;  // mov x8, #139; svc #0
inline constexpr int kSavedRegisters = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
inline constexpr UnwindRule kSignalReturn{
    .cfa_offset = kSavedRegisters + 31 * 8,
    .fp_offset = kSavedRegisters + 29 * 8,
    .return_slot = kSavedRegisters / 8 + 32,
    .flags = UnwindRule::kCfaIndirect | UnwindRule::kFpSaved | UnwindRule::kSignal | UnwindRule::kFromRegister};
#endif

}  // namespace gpuleak
