// Sends the calls that a library makes through its own tables to a wrapper of ours. No code is changed.
#pragma once

#include <atomic>
#include <utility>

#include "runtime/process/modules.h"

namespace gpuleak {

// In its virtual tables, method tables and bound imports. Returns whether it had that pointer anywhere.
bool replace_pointers(const Module& module, const void* real, const void* wrapper);

// In the imports of that name, bound or not.
bool replace_imports(const Module& module, const char* name, const void* wrapper);

// The functions of a class, by the name that typeid gives it. Empty if the library has no such class.
std::span<const uintptr_t> virtual_table(const Module& module, const char* class_name);

// `kWrapper` takes the real function and then its arguments. A process can have several copies of a framework, so
// each real function gets an entry point of its own.
template <auto kWrapper>
class Diversion;

template <class R, class... A, R (*kWrapper)(R (*)(A...), A...)>
class Diversion<kWrapper> {
 public:
  // Null if there are too many. The loader must be locked.
  static const void* entry_for(const void* real) {
    static constexpr auto kEntries = []<size_t... kSlot>(std::index_sequence<kSlot...>) {
      return std::array{entry<kSlot>...};
    }
    (std::make_index_sequence<kCopies>());
    for (size_t slot = 0; slot < kCopies; ++slot) {
      const void* held = reals_[slot];
      if (held != nullptr && held != real && module_at(reinterpret_cast<uintptr_t>(held))) continue;
      reals_[slot] = real;
      return reinterpret_cast<const void*>(kEntries[slot]);
    }
    return nullptr;
  }

  static bool apply(const Module& module, const void* real) {
    const void* wrapper = real != nullptr ? entry_for(real) : nullptr;
    return wrapper != nullptr && replace_pointers(module, real, wrapper);
  }

 private:
  static constexpr size_t kCopies = 12;

  template <size_t kSlot>
  static R entry(A... arguments) {
    return kWrapper(reinterpret_cast<R (*)(A...)>(const_cast<void*>(reals_[kSlot].load(std::memory_order_relaxed))),
                    arguments...);
  }

  static inline std::array<std::atomic<const void*>, kCopies> reals_;
};

}  // namespace gpuleak
