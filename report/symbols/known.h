// Libraries whose memory gpuleak knows by name.
#pragma once

#include <string_view>

#include "report/model/report.h"

namespace gpuleak {

enum class Role {
  resident,     // kept on purpose, once for each handle, stream or plan
  torch_pool,   // PyTorch's allocator, whose contents are seen as tensors
  opaque_pool,  // another framework's, whose contents are not
};

struct Known {
  std::string_view path, function;  // both must occur in one frame
  Role role;
  std::string_view part;  // its row in an account
  std::string_view name, advice;
};

// The first row of the table that any frame matches, or null.
const Known* find_known(const Stack& stack);

extern const Known kGraphPool;

}  // namespace gpuleak
