// Reads an attribute of an instance that another thread may be changing or may have freed.
#pragma once

#include "cpython/loops/peek.h"

namespace gpuleak::cpython {

// Null if the instance itself has none of that name, and in a build with no GIL.
Object peek_attribute(Peek& peek, Object instance, std::string_view name);

}  // namespace gpuleak::cpython
