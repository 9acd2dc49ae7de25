// A preloaded function wins every binding of its name, even where a library meant a variable or a function of its own,
// as GL loaders and CUDA stub loaders do. This gives such references back. They are still traced, when they look the
// real function up.
#pragma once

#include <span>

#include "runtime/process/modules.h"

namespace gpuleak {

// For modules that have been relocated and have run no constructor. The loader must be locked.
void restore_namesakes(std::span<const uint16_t> new_slots);

// Whether some module has had a name of ours for something of its own.
bool has_namesake(const char* name);

}  // namespace gpuleak
