// What the CUDA test programs share: the driver as reached through one binding, and its books.
#pragma once

#include <functional>
#include <string_view>

#include "driver_variants.h"
#include "simulated_cuda.h"

// Each member has its symbol's name. With the per-thread default stream, it holds the _ptsz or _ptds twin instead.
struct Driver {
#define ENTRY(name, since, symbol) decltype(&::symbol) symbol;
#define STREAM_ENTRY(name, since, symbol, per_thread_since, suffix) ENTRY(name, since, symbol)
#include "entry_points.inc"
  decltype(&simulated_cuda_book) book;
};

extern Driver cu;

// Fills in `cu`. A program is linked with binding_linked.cpp or binding_loaded.cpp, which name their bindings.
void open_driver(std::string_view binding, bool per_thread);

// Undoes one acquisition.
using Release = std::function<void()>;

constexpr size_t kGranule = 2 << 20;

[[noreturn]] void give_up(std::string_view problem, std::string_view subject);
void expect(CUresult expected, CUresult result, int line = __builtin_LINE(), const char* file = __builtin_FILE());
inline void ok(CUresult result, int line = __builtin_LINE(), const char* file = __builtin_FILE()) {
  expect(CUDA_SUCCESS, result, line, file);
}

// Prints {"resource": [objects, bytes], ...} for what the simulated driver holds.
void print_books();

CUmemAllocationProp physical_on(CUdevice device);
CUmemPoolProps pool_on(CUdevice device);
CUDA_RESOURCE_DESC view_of(CUarray array);

template <typename IpcHandle>
IpcHandle from_another_process(uint64_t serial) {
  constexpr uint64_t kNoSuchProcess = 1 << 23;
  const SimulatedIpcHandle content{kNoSuchProcess, serial, kGranule};
  IpcHandle handle{};
  __builtin_memcpy(handle.reserved, &content, sizeof content);
  return handle;
}
