// A case acquires something once a step, and returns how to give it back. Whether that happens is up to the caller.
#pragma once

#include <map>

#include "support.h"

// What is set up once, in the primary context of device 0, for cases to build on.
struct Fixtures {
  CUstream stream;
  CUstream capturable_default_stream;
  CUarray array;
  CUgraph graph;
  CUmemoryPool pool;
  CUgraphicsResource graphics;
  CUdeviceptr unmapped;  // where the rest of a large address range starts
  uint64_t serial;

  CUdeviceptr take_addresses(size_t bytes) { return (unmapped += bytes) - bytes; }
};

extern Fixtures fixtures;

// Device 1 is left to the cases that create and destroy its primary context.
constexpr CUdevice kSpareDevice = 1;

using Case = Release (*)();

std::map<std::string_view, Case>& cases();

#define CASE(name)                                                                                  \
  static Release name##_case();                                                                     \
  [[maybe_unused]] static const bool name##_is_listed = cases().emplace(#name, name##_case).second; \
  static Release name##_case()

template <typename Function, typename... Arguments>
Release by_calling(Function function, Arguments... arguments) {
  return [=] { ok(function(arguments...)); };
}

inline void pop_context() { ok(cu.cuCtxPopCurrent_v2(nullptr)); }

inline void enter_spare_primary() {
  CUcontext context{};
  ok(cu.cuDevicePrimaryCtxRetain(&context, kSpareDevice));
  ok(cu.cuCtxPushCurrent_v2(context));
}

inline CUdeviceptr map_somewhere(CUmemGenericAllocationHandle memory) {
  const CUdeviceptr address = fixtures.take_addresses(kGranule);
  ok(cu.cuMemMap(address, kGranule, 0, memory, 0));
  return address;
}
