// An inference server, after dlib's bug reports. Each line of stdin is a number of requests, and is answered with
// the number that failed. It stops when stdin ends, and then frees everything.
#include <bit>
#include <iostream>

#include "inference.h"
#include "scenario.h"

namespace {

CUdeviceptr batch = 0;

// Records fall on requests 0, 1, 3, 7, 15...
bool regrow_batch(unsigned request) {
  if ((request & (request + 1)) != 0) return true;
  if (batch != 0) ok(cuMemFree_v2(std::exchange(batch, 0)));
  return cuMemAlloc_v2(&batch, (4 + 2 * std::bit_width(request)) * kMiB) == CUDA_SUCCESS;  // regrows the batch
}

}  // namespace

int main(int count, char** arguments) {
  const Settings settings(count, arguments, {{"own_pool", "0"}, {"library_pool", "0"}, {"workspace_mib", "2"}});
  inference::start(settings.number("library_pool") != 0, settings.number("workspace_mib") * kMiB);
  Worker own_pool;
  unsigned request = 0;
  for (int requests = 0; std::cin >> requests;) {
    int failures = 0;
    const auto handle = [&failures] {
      if (!inference::run_task()) ++failures;  // calls the library
    };
    for (; requests > 0; --requests, usleep(8000)) {
      if (!regrow_batch(request++)) ++failures;
      settings.number("own_pool") != 0 ? own_pool.run(handle) : handle();
    }
    std::cout << failures << '\n' << std::flush;
  }
  inference::stop();
  if (batch != 0) ok(cuMemFree_v2(batch));
}
