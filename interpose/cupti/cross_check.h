// Compares CUPTI's memory records with the hooks', if the user asked for that.
#pragma once

#include <cstdint>

namespace gpuleak {

void start_cross_check();
void expect_from_cupti(uint64_t address);

}  // namespace gpuleak
