#include "interpose/hook/passage.h"

#include <cstdio>

#include "runtime/record/recorder.h"

#define GPULEAK_PASSAGES 512
#define GPULEAK_TEXT(value) #value
#define GPULEAK_NUMBER(value) GPULEAK_TEXT(value)

extern "C" [[gnu::visibility("hidden")]] const char gpuleak_passages[];

namespace gpuleak {
namespace {

constexpr size_t kPassageBytes = 16;

struct Passage {
  std::atomic<void*> real;
  const HookRow* row;
  NoteCode code;
};
constinit std::array<Passage, GPULEAK_PASSAGES> passages{};
std::atomic<size_t> passages_taken;

// The recorder drops a note that it has already written.
void note_call(const HookRow& row, NoteCode code) {
  if (is_in_hook() || !is_recording()) return;
  const OwnWork own_work;
  if (code == NoteCode::unknown_variant) return note(code, row.variant.family);
  std::array<char, 256> subject;
  std::snprintf(subject.data(), subject.size(), "%s %s", row.name, row.untraced_because);
  note(code, subject.data());
}

// If no library provides the function, which only a weak reference can bring about.
uint64_t absent() { return 0; }
uint64_t absent_from_cuda() { return 500; }  // CUDA_ERROR_NOT_FOUND

}  // namespace

void* noting_calls(const HookRow& row, void* real, NoteCode code) {
  const size_t taken = std::min(passages_taken.load(), passages.size());
  size_t number = 0;
  while (number < taken && (passages[number].real != real || passages[number].row != &row)) ++number;
  if (number == taken) {
    number = passages_taken++;
    if (number >= passages.size()) {
      if (code == NoteCode::unknown_variant) note(code, row.variant.family);
      return real;
    }
    passages[number].row = &row;
    passages[number].code = code;
    passages[number].real = real;
  }
  return const_cast<char*>(gpuleak_passages) + number * kPassageBytes;
}

extern "C" [[gnu::used]] void* route_passage(uintptr_t ticket, const void* caller) {
  if (ticket < passages.size()) {
    note_call(*passages[ticket].row, passages[ticket].code);
    return passages[ticket].real;
  }
  HookRow& row = *reinterpret_cast<HookRow*>(ticket);
  void* real = row.real[0].load(std::memory_order_relaxed);
  if (real == nullptr) real = link_row(row, caller);
  if (real == nullptr) return reinterpret_cast<void*>(row.name[0] == 'c' ? absent_from_cuda : absent);
  note_call(row, NoteCode::untraced_call);
  return real;
}

// It saves every register that can hold an argument.
#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl gpuleak_pass, gpuleak_passages
  .hidden gpuleak_pass, gpuleak_passages
  .balign 16
gpuleak_passages:
  .cfi_startproc
  .set .Lnumber, 0
  .rept )" GPULEAK_NUMBER(GPULEAK_PASSAGES) R"(
  endbr64
  mov $.Lnumber, %r11d
  jmp gpuleak_pass
  .balign 16
  .set .Lnumber, .Lnumber + 1
  .endr
gpuleak_pass:
  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
  push %\register
  .cfi_adjust_cfa_offset 8
  .endr
  sub $128, %rsp
  .cfi_adjust_cfa_offset 128
  .irp index, 0, 1, 2, 3, 4, 5, 6, 7
  movups %xmm\index, 16 * \index(%rsp)
  .endr
  mov %r11, %rdi
  mov 184(%rsp), %rsi
  call route_passage
  mov %rax, %r11
  .irp index, 0, 1, 2, 3, 4, 5, 6, 7
  movups 16 * \index(%rsp), %xmm\index
  .endr
  add $128, %rsp
  .cfi_adjust_cfa_offset -128
  .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
  pop %\register
  .cfi_adjust_cfa_offset -8
  .endr
  jmp *%r11
  .cfi_endproc
  .popsection
)");
#elif defined(__aarch64__)
// The hint is `bti c`, and a jump through x16 may land on another such pad.
asm(R"(
  .pushsection .text
  .globl gpuleak_pass, gpuleak_passages
  .hidden gpuleak_pass, gpuleak_passages
  .balign 16
gpuleak_passages:
  .cfi_startproc
  .set .Lnumber, 0
  .rept )" GPULEAK_NUMBER(GPULEAK_PASSAGES) R"(
  hint 34
  mov x9, .Lnumber
  b gpuleak_pass
  nop
  .set .Lnumber, .Lnumber + 1
  .endr
gpuleak_pass:
  stp x29, x30, [sp, -224]!
  .cfi_def_cfa_offset 224
  .cfi_offset x29, -224
  .cfi_offset x30, -216
  mov x29, sp
  stp x0, x1, [sp, 16]
  stp x2, x3, [sp, 32]
  stp x4, x5, [sp, 48]
  stp x6, x7, [sp, 64]
  str x8, [sp, 80]
  stp q0, q1, [sp, 96]
  stp q2, q3, [sp, 128]
  stp q4, q5, [sp, 160]
  stp q6, q7, [sp, 192]
  mov x0, x9
  mov x1, x30
  bl route_passage
  mov x16, x0
  ldp x0, x1, [sp, 16]
  ldp x2, x3, [sp, 32]
  ldp x4, x5, [sp, 48]
  ldp x6, x7, [sp, 64]
  ldr x8, [sp, 80]
  ldp q0, q1, [sp, 96]
  ldp q2, q3, [sp, 128]
  ldp q4, q5, [sp, 160]
  ldp q6, q7, [sp, 192]
  ldp x29, x30, [sp], 224
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
  br x16
  .cfi_endproc
  .popsection
)");
#endif

}  // namespace gpuleak
