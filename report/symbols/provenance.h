// What a stack says about who is acquiring, besides the user's line.
#pragma once

#include "report/symbols/known.h"

namespace gpuleak {

struct Provenance {
  const Known* known = nullptr;
  std::string package;     // the installed Python package that the user's line called
  bool in_driver = false;  // a GL or CUDA driver's own work
  bool in_torch = false, through_torch_pool = false;
  bool at_import = false;
  bool in_interpreter = false;  // nothing stands between the call and Python code
  bool is_foreign = false;      // no frame is the user's, or Python's
};

// `stack` has whole paths for its modules, and `culprit` is an index into it, or its size.
Provenance provenance_of(const Stack& stack, size_t culprit);

// "MmBackward0", for an allocation on one of autograd's threads.
std::optional<std::string> backward_function(const Stack& stack);

// False only if the source shows that none of the user's Python lines is in a loop, and no library calls them.
bool may_be_called_repeatedly(const Stack& stack);

}  // namespace gpuleak
