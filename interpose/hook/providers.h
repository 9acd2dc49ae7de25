// Whose function a hook stands in front of. A module that merely uses one of our names, for a variable or a function of
// its own, is no provider of it.
#pragma once

#include "runtime/process/modules.h"

namespace gpuleak {

// `symbol` is the module's definition of `name`, or null.
bool provides(const LoadedModule& module, const char* name, const Symbol* symbol);
bool is_provided(const void* address, const char* name);

// The first in load order, or one that `user` was linked with. Null if there is none.
void* find_provided(const char* name, const Module* user = nullptr);

// For a name that the program is known to have linked to. It reads any module, and one could be unloading.
void* find_in_any_module(const char* name);

}  // namespace gpuleak
