// The few lines that the library ever prints.
#pragma once

namespace gpuleak {

// Call it before the program has run.
void remember_stderr();

// Says nothing if descriptor 2 has since gone to another file, which may hold the program's data.
[[gnu::format(printf, 1, 2)]] void tell_user(const char* format, ...);

}  // namespace gpuleak
