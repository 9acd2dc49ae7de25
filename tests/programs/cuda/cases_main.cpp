// Runs the named cases in one loop, then prints the simulated driver's books.
#include <chrono>
#include <thread>
#include <vector>

#include "cases.h"

namespace {

constexpr int kSteps = 50;
constexpr size_t kRangeBytes = 2048 * kGranule;

void set_up(bool per_thread) {
  CUcontext primary = nullptr;
  ok(cu.cuInit(0));
  ok(cu.cuDevicePrimaryCtxRetain(&primary, 0));
  ok(cu.cuCtxSetCurrent(primary));
  const CUDA_ARRAY3D_DESCRIPTOR shape{8, 8, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
  const CUmemPoolProps pool = pool_on(0);
  ok(cu.cuStreamCreate(&fixtures.stream, CU_STREAM_NON_BLOCKING));
  ok(cu.cuArray3DCreate_v2(&fixtures.array, &shape));
  ok(cu.cuGraphCreate(&fixtures.graph, 0));
  ok(cu.cuMemPoolCreate(&fixtures.pool, &pool));
  ok(cu.cuGraphicsGLRegisterBuffer(&fixtures.graphics, 1, 0));
  ok(cu.cuMemAddressReserve(&fixtures.unmapped, kRangeBytes, 0, 0, 0));
  fixtures.capturable_default_stream = per_thread ? nullptr : CU_STREAM_PER_THREAD;
}

}  // namespace

Fixtures fixtures;

std::map<std::string_view, Case>& cases() {
  static std::map<std::string_view, Case> all;
  return all;
}

int main(int count, char** values) {
  const std::vector<std::string_view> arguments(values + 1, values + count);
  if (arguments.size() < 4)
    give_up("usage", "BINDING legacy|per-thread fixed|leak|freed-at-exit|reset-at-exit CASE...");
  const bool per_thread = arguments[1] == "per-thread";
  const std::string_view mode = arguments[2];
  std::vector<Case> chosen;
  for (size_t index = 3; index < arguments.size(); ++index) {
    if (!cases().contains(arguments[index])) give_up("no such case", arguments[index]);
    chosen.push_back(cases().at(arguments[index]));
  }

  open_driver(arguments[0], per_thread);
  set_up(per_thread);
  std::vector<Release> owed;
  const auto release_all = [&] {
    for (const Release& release : owed) release();
    owed.clear();
  };
  for (int step = 0; step < kSteps; ++step) {
    for (const Case acquire : chosen) owed.push_back(acquire());
    ok(cu.cuCtxSynchronize());
    std::this_thread::sleep_for(std::chrono::milliseconds(4));
    if (mode == "fixed") release_all();
  }
  if (mode == "freed-at-exit") release_all();
  if (mode == "reset-at-exit") ok(cu.cuDevicePrimaryCtxReset_v2(0));
  print_books();
}
