#pragma once

#include "report/render/text.h"

namespace gpuleak {

// Prints what can and cannot be seen on this machine. Returns 0, or the inconclusive status if a planted leak was
// missed.
int run_doctor(const TextStyle& style);

}  // namespace gpuleak
