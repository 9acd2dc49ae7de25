// Walks the calling thread's native stack with no frame pointers, no lock, no buffer and no memory kept per thread.
// Every word is checked to be readable before it is read, so wrong unwind information can only shorten a stack.
#pragma once

#include <bit>

#include "runtime/process/modules.h"
#include "runtime/stacks/recipe.h"
#include "runtime/stacks/stack_memo.h"
#include "runtime/support/hash.h"
#include "runtime/support/lossy_cache.h"
#include "runtime/support/processor.h"

namespace gpuleak {

class NativeWalker {
 public:
  // Starts in the function that constructs it, which must not return while the walker is in use.
  [[gnu::always_inline]] NativeWalker() : salt_(mix(0, address_generation())) {
    const Registers now = current_registers();
    pc_ = now.pc;
    sp_ = now.sp;
    fp_ = now.fp;
    find_stack();
  }

  // An address inside the instruction that the next frame out is executing, or 0 at the end.
  [[gnu::always_inline]] uintptr_t next(StackLesson* lesson = nullptr) {
    const uint64_t key = mix(salt_, pc_);
    const uint64_t cached = recipes_.find(key);
    const Recipe recipe = cached != 0 ? std::bit_cast<Recipe>(cached) : learn(key, pc_);
    if (recipe.has(Recipe::kOutermost)) return 0;

    const bool signal = recipe.has(Recipe::kSignal);
    const bool in_link_register = kHasLinkRegister && recipe.has(Recipe::kInLinkRegister);
    const uintptr_t origin = recipe.has(Recipe::kCfaFromFp) ? fp_ : sp_;
    uintptr_t cfa = origin + recipe.cfa_offset;
    if (lesson != nullptr && (signal || recipe.has(Recipe::kCfaIndirect) || recipe.has(Recipe::kFpAtFp)))
      lesson->give_up();
    if (lesson != nullptr && recipe.has(Recipe::kCfaFromFp) && fp_slot_ != 0) lesson->saw_frame_pointer(fp_slot_, fp_);
    if (recipe.has(Recipe::kCfaIndirect) && !load(cfa, cfa)) return 0;
    if (!signal && !in_link_register && cfa <= sp_) return 0;
    const uintptr_t base = recipe.has(Recipe::kFromRegister) ? origin : cfa;
    const uintptr_t return_slot = in_link_register ? link_slot_ : base + recipe.return_slot * sizeof(uintptr_t);
    if (kHasLinkRegister) link_slot_ = signal ? return_slot - 2 * sizeof(uintptr_t) : 0;
    uintptr_t pc = 0;
    if (!load(return_slot, pc)) return 0;
    if (lesson != nullptr) lesson->saw_return_address(return_slot, pc);
    if (pc == 0) return 0;
    if (recipe.has(Recipe::kFpSaved) &&
        !load(fp_slot_ = (recipe.has(Recipe::kFpAtFp) ? fp_ : base) + recipe.fp_offset, fp_))
      return 0;
    sp_ = cfa;
    return pc_ = signal ? pc : without_signature(pc) - 1;
  }

 private:
  bool load(uintptr_t address, uintptr_t& value) {
    if (address % sizeof value != 0 || (address - low_ >= size_ && !probe(address))) return false;
    value = *reinterpret_cast<const uintptr_t*>(address);
    return true;
  }

  void find_stack();
  bool probe(uintptr_t address);
  static Recipe learn(uint64_t key, uintptr_t pc);

  static inline LossyCache<8192> recipes_;

  uint64_t salt_;
  uintptr_t pc_, sp_, fp_, fp_slot_ = 0;
  uintptr_t link_slot_ = 0;       // where a signal frame keeps the interrupted link register
  uintptr_t low_ = 0, size_ = 0;  // known to be readable
};

}  // namespace gpuleak
