// Calls that go wrong, and a driver newer than gpuleak. Lines that a report should name are marked.
#include <utility>

#include "cases.h"

namespace {

constexpr int kFutureVersion = 14000;

void nothing() {}

template <typename Function>
Function from_the_future(const char* name) {
  void* function = nullptr;
  ok(cu.cuGetProcAddress_v2(name, &function, kFutureVersion, CU_GET_PROC_ADDRESS_DEFAULT, nullptr));
  return reinterpret_cast<Function>(function);
}

}  // namespace

CASE(mapped_once_for_ever) {
  static bool mapped = false;
  if (std::exchange(mapped, true)) return nothing;
  ok(cu.cuGraphicsMapResources(1, &fixtures.graphics, nullptr));  // mapped_once_for_ever
  return nothing;
}

CASE(mapped_twice) {
  ok(cu.cuGraphicsMapResources(1, &fixtures.graphics, nullptr));
  expect(CUDA_ERROR_ALREADY_MAPPED, cu.cuGraphicsMapResources(1, &fixtures.graphics, nullptr));  // mapped_twice
  return by_calling(cu.cuGraphicsUnmapResources, 1, &fixtures.graphics, nullptr);
}

CASE(unregistered_while_mapped) {
  CUgraphicsResource resource{};
  ok(cu.cuGraphicsGLRegisterBuffer(&resource, 7, 0));
  ok(cu.cuGraphicsMapResources(1, &resource, nullptr));
  ok(cu.cuGraphicsUnregisterResource(resource));  // unregistered_while_mapped
  return nothing;
}

CASE(freed_twice) {
  CUdeviceptr memory{};
  ok(cu.cuMemAlloc_v2(&memory, 4096));
  ok(cu.cuMemFree_v2(memory));
  expect(CUDA_ERROR_INVALID_VALUE, cu.cuMemFree_v2(memory));  // freed_twice
  return nothing;
}

CASE(wrong_free) {
  void* memory{};
  ok(cu.cuMemAllocHost_v2(&memory, 8192));                                                   // wrong_free's memory
  expect(CUDA_ERROR_INVALID_VALUE, cu.cuMemFree_v2(reinterpret_cast<CUdeviceptr>(memory)));  // wrong_free
  return by_calling(cu.cuMemFreeHost, memory);
}

CASE(out_of_memory) {
  CUdeviceptr memory{};
  enter_spare_primary();
  const CUresult result = cu.cuMemAlloc_v2(&memory, 16 << 20);  // out_of_memory
  pop_context();
  if (result != CUDA_SUCCESS) expect(CUDA_ERROR_OUT_OF_MEMORY, result);
  return by_calling(cu.cuMemFree_v2, memory);
}

CASE(future_variant) {
  static const auto allocate = from_the_future<CUresult (*)(unsigned long long, CUdeviceptr*, size_t)>("cuMemAlloc");
  CUdeviceptr memory{};
  ok(allocate(0, &memory, 4096));
  return by_calling(cu.cuMemFree_v2, memory);
}

CASE(future_unchanged) {
  static const auto allocate = from_the_future<decltype(&cuMemAllocManaged)>("cuMemAllocManaged");
  CUdeviceptr memory{};
  ok(allocate(&memory, 4096, CU_MEM_ATTACH_GLOBAL));  // future_unchanged
  return by_calling(cu.cuMemFree_v2, memory);
}
