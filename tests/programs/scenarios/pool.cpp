// A data loader's pool, after DALI's bug reports: it is regrown when a batch sets a size record, and never shrinks.
#include <bit>
#include <cstdio>
#include <vector>

#include "scenario.h"

namespace {

struct Pool {
  CUcontext context{};
  size_t scale = 1, capacity = 0;
  CUdeviceptr memory = 0;

  bool reserve(size_t bytes) {
    if (bytes <= capacity) return true;
    ok(cuCtxSetCurrent(context));
    CUdeviceptr larger = 0;
    if (cuMemAlloc_v2(&larger, bytes) != CUDA_SUCCESS) return false;  // grows the pool
    if (memory != 0) ok(cuMemFree_v2(memory));
    memory = larger;
    capacity = bytes;
    return true;
  }
};

// Records fall on steps 0, 1, 3, 7, 15..., as they do among random sizes.
size_t batch_bytes(unsigned step) { return (step & (step + 1)) == 0 ? (4 + 2 * std::bit_width(step)) * kMiB : kMiB; }

}  // namespace

int main(int count, char** arguments) {
  // `scales` has a digit for each device: how large its batches are.
  const Settings settings(count, arguments, {{"scales", "1"}, {"reserve_mib", "0"}});
  std::vector<Pool> pools;
  for (const char digit : settings.text("scales")) {
    Pool& pool = pools.emplace_back(Pool{use_device(static_cast<int>(pools.size())), static_cast<size_t>(digit - '0')});
    pool.reserve(settings.number("reserve_mib") * kMiB);
  }
  CUfunction kernel = load_kernel();
  for (unsigned step = 0; step < 100; ++step) {
    for (Pool& pool : pools) {
      if (pool.reserve(batch_bytes(step) * pool.scale)) continue;
      std::puts("out of memory");
      return 1;
    }
    ok(cuCtxSetCurrent(pools.back().context));
    launch(kernel);
    usleep(5000);
  }
}
