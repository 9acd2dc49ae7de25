// A family is one function that writes a program. To add one, write it and give it a row in its file's table.
#pragma once

#include <span>

#include "tests/corpus/program.h"

namespace gpuleak::corpus {

struct Family {
  std::string_view name;
  void (*write)(Program&);
};

// Each leaks at kSuspect, or inside the driver, and says how much in Program::truth.
std::span<const Family> leaking_families();
std::span<const Family> healthy_families();

}  // namespace gpuleak::corpus
