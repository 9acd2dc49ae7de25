#pragma once

#include <cupti.h>

#include "settings.h"

namespace simulator {

// What any attempt to start using CUPTI gives.
inline CUptiResult cupti_status() {
  if (settings().cupti_broken) return CUPTI_ERROR_UNKNOWN;
  return settings().cupti_taken ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : CUPTI_SUCCESS;
}

}  // namespace simulator
