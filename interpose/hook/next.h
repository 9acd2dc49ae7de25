#pragma once

#include <atomic>

#include "interpose/hook/providers.h"

namespace gpuleak {

// The definition after ours of a function that is never unloaded. Finding it allocates nothing.
template <class Function>
class Next {
 public:
  constexpr explicit Next(const char* name) : name_(name) {}

  const char* name() const { return name_; }
  Function* if_found() const { return function_.load(std::memory_order_relaxed); }
  Function* get() {
    Function* function = function_.load(std::memory_order_relaxed);
    return function != nullptr ? function : find();
  }

 private:
  [[gnu::noinline]] Function* find() { return function_ = reinterpret_cast<Function*>(find_provided(name_)); }

  const char* name_;
  std::atomic<Function*> function_{};
};

}  // namespace gpuleak
