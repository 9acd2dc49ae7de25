#pragma once

#include <optional>
#include <string_view>

namespace gpuleak {

// Why `text` must not be given to the parser, which is slow on a wide object and leaves a deep one to overflow the
// stack.
std::optional<const char*> json_excess(std::string_view text, size_t most_keys = 256);

}  // namespace gpuleak
