// How much the stream-ordered pools and the graphs of each device have taken from it. They keep what is freed, so the
// meter sees more than what is in use.
#pragma once

#include "interpose/cuda/cuda_call.h"

namespace gpuleak {

// After an allocation from a pool, and after a launch that may allocate. It asks the driver only now and then.
void pool_may_have_grown(int device);
void graph_memory_may_have_grown();
void expect_graph_memory_on(int device);

// Before a wait for the GPU, and after that or any other call that lets pools give memory back.
void pools_may_shrink();
void pools_may_have_shrunk();

}  // namespace gpuleak
