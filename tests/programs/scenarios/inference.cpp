#include "inference.h"

#include <optional>
#include <vector>

#include "scenario.h"

namespace inference {
namespace {

CUcontext context;
CUfunction kernel;
size_t bytes_each;
std::vector<CUdeviceptr> workspaces;
std::optional<Worker> lasting;

bool compute() {
  thread_local CUdeviceptr workspace = 0;
  ok(cuCtxSetCurrent(context));
  if (workspace == 0 && bytes_each != 0) {
    if (cuMemAlloc_v2(&workspace, bytes_each) != CUDA_SUCCESS) return false;
    workspaces.push_back(workspace);
  }
  launch(kernel);
  return true;
}

}  // namespace

void start(bool keeps_its_thread, size_t workspace_bytes) {
  context = use_device(0);
  kernel = load_kernel();
  bytes_each = workspace_bytes;
  if (keeps_its_thread) lasting.emplace();
}

bool run_task() {
  bool done = false;
  const auto task = [&done] { done = compute(); };
  if (lasting) {
    lasting->run(task);
  } else {
    std::thread(task).join();
  }
  return done;
}

void stop() {
  lasting.reset();
  for (const CUdeviceptr workspace : workspaces) ok(cuMemFree_v2(workspace));
}

}  // namespace inference
