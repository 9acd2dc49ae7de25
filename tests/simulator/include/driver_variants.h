// The driver API with every versioned and per-thread-stream variant declared under its own symbol, where a plain
// <cuda.h> would turn cuMemAlloc into cuMemAlloc_v2.
#pragma once

#define __CUDA_API_VERSION_INTERNAL
#define EGL_NO_X11
#include <cuda.h>
#include <cudaEGL.h>
#include <cudaGL.h>

#if CUDA_VERSION < 13040
// CUDA 13.4 gave the same type a new symbol.
extern "C" decltype(cuGraphAddNode_v2) cuGraphAddNode_v3;
#endif
