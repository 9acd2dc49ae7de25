// Functions that are not traced, and whose type need not be known: a call is noted, and goes on by a tail jump with
// every argument in place. Only looking such a function up is not noted.
#pragma once

#include "format/records.h"
#include "interpose/hook/rows.h"

namespace gpuleak {

// What the program should call in place of `real`. The note has the row's name and reason, or for unknown_variant the
// name of its family.
void* noting_calls(const HookRow& row, void* real, NoteCode code);

}  // namespace gpuleak

// Both leave a ticket in a scratch register for the shared code: a row's address, or a passage's number.
#if defined(__x86_64__)
#define GPULEAK_PASS_ROW(row) "endbr64; lea " row "(%rip), %r11; jmp gpuleak_pass"
#elif defined(__aarch64__)
#define GPULEAK_PASS_ROW(row) "hint 34; adrp x9, " row "; add x9, x9, :lo12:" row "; b gpuleak_pass"
#endif

// A row for a function that makes, keeps or sizes objects and is not traced. `reason` ends up in the report's coverage.
#define GPULEAK_UNTRACED_AS(symbol, variant, reason)                                                            \
  extern HookRow untraced_##symbol asm("untraced." #symbol);                                                    \
  [[gnu::used, gnu::section("gpuleak_hooks")]] constinit HookRow untraced_##symbol{#symbol, name_hash(#symbol), \
                                                                                   nullptr, variant, reason};   \
  asm(".pushsection .text; .balign 4; .globl " #symbol "; .type " #symbol ", %function; " #symbol               \
      ": " GPULEAK_PASS_ROW("untraced." #symbol) "; .size " #symbol ", 1; .popsection")
#define GPULEAK_UNTRACED(symbol, reason) GPULEAK_UNTRACED_AS(symbol, {}, reason)
