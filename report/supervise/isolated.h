#pragma once

#include <functional>

namespace gpuleak {

// Runs `work` in a child process that ends with its caller, and returns what it returns. Throws if the child crashes
// or is killed. `work` must not throw.
int run_isolated(const char* what, const std::function<int()>& work);

}  // namespace gpuleak
