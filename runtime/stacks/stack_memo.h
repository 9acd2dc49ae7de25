// Recognises a native stack that has been walked before, without walking it. A walk depends only on the stack words
// that it reads, so if those are the same again, so is the stack; and checking them takes independent loads.
#pragma once

#include <cstdint>

namespace gpuleak {

// `base` is the frame address of the one function that uses these, where it saved its caller's frame pointer.

// The hash of the native stack, or 0 if it is not known.
uint64_t recall_native_stack(uint64_t key, uintptr_t base);

class MemoBuilder {
 public:
  // Does nothing if there is no room under `key`.
  MemoBuilder(uint64_t key, uintptr_t base);

  bool is_open() const { return entry_ != nullptr; }
  void saw_return_address(uintptr_t slot, uintptr_t value);
  void saw_frame_pointer(uintptr_t slot, uintptr_t value);
  void give_up() { is_spoilt_ = true; }
  void finish(uint64_t hash);

 private:
  void add(uintptr_t slot, uintptr_t value, bool is_relative);

  uint64_t key_;
  uintptr_t base_;
  struct MemoEntry* entry_ = nullptr;
  bool is_spoilt_ = false;
};

}  // namespace gpuleak
