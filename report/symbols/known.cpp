#include "report/symbols/known.h"

#include <algorithm>

#include "report/model/words.h"

namespace gpuleak {
namespace {

using enum Role;

constexpr std::string_view kWorkspaceAdvice =
    "PyTorch keeps one for each handle and stream, even after empty_cache(). Reuse streams and threads; "
    "CUBLAS_WORKSPACE_CONFIG sets its size.";
constexpr std::string_view kHandleAdvice = "Make one handle for each device and reuse it, or destroy each when done.";
constexpr std::string_view kNcclAdvice = "Make each process group once, and destroy those that you no longer use.";
constexpr std::string_view kXlaAdvice = "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async";

constexpr Known kKnown[] = {
    {"libtorch_cuda", "BlasLtWorkspace", resident, "cublaslt_workspace", "cuBLASLt workspace", kWorkspaceAdvice},
    {"libtorch_cuda", "CublasLtWorkspace", resident, "cublaslt_workspace", "cuBLASLt workspace", kWorkspaceAdvice},
    {"libtorch_cuda", "CUDABlasHandle", resident, "cublas_workspace", "cuBLAS workspace", kWorkspaceAdvice},
    {"libtorch_cuda", "CUDABlasWorkspace", resident, "cublas_workspace", "cuBLAS workspace", kWorkspaceAdvice},
    {"libtorch_cuda", "ncclCudaCalloc", resident, "nccl_buffers", "NCCL buffers", kNcclAdvice},
    {"libnccl.", "", resident, "nccl_buffers", "NCCL buffers", kNcclAdvice},
    {"libcublasLt.", "", resident, "cublaslt_workspace", "cuBLASLt workspace", kHandleAdvice},
    {"libcublas.", "", resident, "cublas_workspace", "cuBLAS workspace", kHandleAdvice},
    {"libcudnn", "", resident, "cudnn_plans", "cuDNN handles and plans",
     "Plans are cached for each input shape. Pad or bucket shapes, or lower TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT."},
    {"libcufft.", "", resident, "cufft_plans", "cuFFT plans",
     "Plans are cached for each shape. Destroy those you make, or lower "
     "torch.backends.cuda.cufft_plan_cache.max_size."},
    {"libc10_cuda.", "", torch_pool, "", "PyTorch's allocator", ""},
    {"/cupy/cuda/", "", opaque_pool, "cupy_pool", "CuPy", "cupy.cuda.set_allocator(None)"},
    {"/jaxlib/", "", opaque_pool, "xla_pool", "JAX and XLA", kXlaAdvice},
    {"/jax_plugins/", "", opaque_pool, "xla_pool", "JAX and XLA", kXlaAdvice},
    {"xla_cuda_plugin", "", opaque_pool, "xla_pool", "JAX and XLA", kXlaAdvice},
    {"xla_extension", "", opaque_pool, "xla_pool", "JAX and XLA", kXlaAdvice},
    {"tensorflow", "", opaque_pool, "tensorflow_pool", "TensorFlow", "TF_GPU_ALLOCATOR=cuda_malloc_async"},
    {"onnxruntime", "", opaque_pool, "onnxruntime_pool", "ONNX Runtime", "version 1.23 or later"},
    {"librmm", "", opaque_pool, "rmm_pool", "RMM", "rmm.reinitialize(pool_allocator=False)"},
    {"/rmm/", "", opaque_pool, "rmm_pool", "RMM", "rmm.reinitialize(pool_allocator=False)"},
    {"libdali", "", opaque_pool, "dali_pool", "DALI", "DALI_USE_DEVICE_MEM_POOL=0"},
};

}  // namespace

const Known kGraphPool{"",
                       "",
                       resident,
                       "cuda_graph_pools",
                       "CUDA graph pool",
                       "Each captured graph keeps a pool of its own. Capture once and replay, share a pool with pool=, "
                       "or delete old graphs."};

std::string_view managed_runtime(const Trace& trace) {
  constexpr std::pair<std::string_view, std::string_view> kRuntimes[] = {
      {"libjvm", "the JVM"}, {"libnode", "V8"}, {"node", "V8"}, {"libcoreclr", ".NET"}, {"libjulia-internal", "Julia"}};
  for (const auto& [id, module] : trace.modules) {
    const std::string file = base_name(module.path);
    for (const auto& [stem, name] : kRuntimes)
      if (file.substr(0, file.find('.')) == stem) return name;
  }
  return "";
}

const Known* find_known(const Frame& frame) {
  const std::optional<std::string>& path = frame.language == Language::python ? frame.file : frame.module;
  if (!path || (frame.user && frame.language == Language::python)) return nullptr;
  // A folder of the user's may have any name, so only a library's own file name counts there.
  const size_t from = frame.user ? path->rfind('/') + 1 : 0;
  for (const Known& known : kKnown)
    if (path->find(known.path, from) != path->npos &&
        frame.function.value_or("").find(known.function) != std::string::npos)
      return &known;
  return nullptr;
}

}  // namespace gpuleak
