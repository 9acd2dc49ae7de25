// The pools whose blocks the recorder can reach, and what their own users call things.
#pragma once

#include <string_view>

namespace gpuleak {

struct Framework {
  std::string_view pool, name, things;
  std::string_view on_leak;  // what to keep instead
  std::string_view on_holes, to_give_back;
};

// Null for a pool of the user's.
const Framework* find_framework(std::string_view pool);

extern const Framework kPyTorch, kUsersPool;

}  // namespace gpuleak
