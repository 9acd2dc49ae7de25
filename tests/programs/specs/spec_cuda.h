#pragma once

#include <cuda.h>

#include "spec.h"

static inline void open_cuda(void) {
  CUcontext context = NULL;
  MUST(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
}
