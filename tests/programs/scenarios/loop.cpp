// A training loop with one temporary a step. Between two steps it also does what `extra` names.
#include <gpuleak.h>

#include <cstdio>

#include "scenario.h"

namespace {

void do_extra(const std::string& extra, size_t bytes) {
  CUdeviceptr memory = 0;
  CUmodule module{};
  if (extra == "leak") {
    ok(cuMemAlloc_v2(&memory, bytes));  // leaks
  } else if (extra == "private") {
    ok(static_cast<CUresult>(simulated_cuda_private_alloc(&memory, bytes)));
  } else if (extra == "module") {
    ok(cuModuleLoadData(&module, "image"));  // loads a module
    ok(cuModuleUnload(module));
  } else if (extra != "nothing") {
    give_up("no such extra", extra);
  }
}

}  // namespace

int main(int count, char** arguments) {
  const Settings settings(
      count, arguments,
      {{"steps", "80"}, {"extra", "nothing"}, {"from", "0"}, {"to", "1000000"}, {"kib", "2048"}, {"new_threads", "0"}});
  CUcontext context = use_device(0);
  CUfunction kernel = load_kernel();
  CUdeviceptr weights = 0;
  ok(cuMemAlloc_v2(&weights, 64 * kMiB));
  for (int step = 0; step < settings.number("steps"); ++step) {
    const auto train = [&] {
      CUdeviceptr temporary = 0;
      ok(cuCtxSetCurrent(context));
      ok(cuMemAlloc_v2(&temporary, 8 * kMiB));
      launch(kernel);
      ok(cuMemFree_v2(temporary));
      if (step >= settings.number("from") && step < settings.number("to"))
        do_extra(settings.text("extra"), settings.number("kib") * size_t{1024});
    };
    settings.number("new_threads") != 0 ? std::thread(train).join() : train();
    gpuleak_step();
    usleep(10000);
  }
  std::printf("%lu\n", simulated_cuda_used_bytes(0));
}
