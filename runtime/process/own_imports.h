#pragma once

namespace gpuleak {

// Makes this library's calls to memcpy, clock_gettime and the like go straight to libc where the program or a sanitizer
// has replaced them. A sanitizer's versions crash until it has started, and on a thread that it has yet to meet, and
// they take our lock-free code for races. It must run before any such call, and makes none.
void bind_own_imports_to_libc();

}  // namespace gpuleak
