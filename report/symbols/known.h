// Libraries whose memory gpuleak knows by name.
#pragma once

#include <string_view>

#include "report/model/report.h"
#include "report/read/trace.h"

namespace gpuleak {

enum class Role {
  resident,     // kept on purpose, once for each handle, stream or plan
  torch_pool,   // PyTorch's allocator, whose contents are seen as tensors
  opaque_pool,  // another framework's, whose contents are not, unless the recorder knew its version
};

struct Known {
  std::string_view path, function;  // both must occur in one frame
  Role role;
  std::string_view part;  // its row in an account
  std::string_view name, advice;

  std::string_view pool() const { return part.substr(0, part.rfind('_')); }  // of an opaque one, were it seen into
};

// The first row of the table that the frame matches, or null. Of two rows, the earlier is the more specific.
const Known* find_known(const Frame& frame);

extern const Known kGraphPool;

// "the JVM", if the process has a runtime that keeps its objects in a heap of its own.
std::string_view managed_runtime(const Trace& trace);

}  // namespace gpuleak
