// How to get from one x86-64 frame to its caller's, boiled down from .eh_frame to a single word that can be cached.
#pragma once

#include <cstdint>

namespace gpuleak {

struct Recipe {
  enum Flag : uint8_t {
    kValid = 1,  // always set, so that no recipe is the word 0
    kOutermost = 2,
    kCfaFromFp = 4,    // else from the stack pointer
    kCfaIndirect = 8,  // the sum is where the CFA is stored: a realigned stack, or a signal frame
    kFpSaved = 16,
    kFpAtFp = 32,  // fp_offset counts from the frame pointer, not from the CFA
    kSignal = 64,  // both offsets count from the stack pointer, and the caller was interrupted, not calling
  };

  int32_t cfa_offset = 0;
  int16_t fp_offset = 0;
  int8_t return_slot = 0;  // in words
  uint8_t flags = kValid | kOutermost;

  bool has(Flag flag) const { return (flags & flag) != 0; }
};
static_assert(sizeof(Recipe) == 8);

// `unwind_index` is a module's .eh_frame_hdr. What cannot be expressed ends the stack there.
Recipe find_recipe(const uint8_t* unwind_index, uintptr_t pc);

}  // namespace gpuleak
