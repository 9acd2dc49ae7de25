#include "report/symbols/frameworks.h"

#include <algorithm>

namespace gpuleak {
namespace {

constexpr Framework kFrameworks[] = {
    {"xla", "JAX", "arrays",
     "Keep float(x) or jax.device_get(x) instead, or drop the reference. jax.live_arrays() lists them.",
     "Pad shapes to a few sizes, or set XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async.",
     "XLA_PYTHON_CLIENT_PREALLOCATE=false keeps it from taking most of the device at the start."},
    {"tensorflow", "TensorFlow", "tensors",
     "Keep x.numpy() instead, or drop the reference. Between models, call tf.keras.backend.clear_session().",
     "Pad shapes to a few sizes, or set TF_GPU_ALLOCATOR=cuda_malloc_async.",
     "tf.config.experimental.set_memory_growth() keeps it from taking most of the device at the start."},
    {"onnxruntime", "ONNX Runtime", "outputs",
     "An output, an OrtValue or an IOBinding each keeps its block of the arena. Keep only the part that you need, as a "
     "copy, and reuse one InferenceSession.",
     "Set arena_extend_strategy to kSameAsRequested, or pad inputs to a few shapes.",
     "The run option memory.enable_memory_arena_shrinkage gives back what is free."},
    {"arrow", "Arrow", "buffers",
     "A table or array keeps its buffers, and a slice keeps all of its parent's. Keep to_pylist() or a take() of the "
     "rows that you need, or drop the reference.",
     "Try ARROW_DEFAULT_MEMORY_POOL=system.",
     "pyarrow.default_memory_pool().release_unused() gives back what is free."},
    {"cupy", "CuPy", "arrays",
     "A view keeps all of its base. Keep x.get(), x.item() or view.copy() instead, or drop the reference.",
     "Call cupy.get_default_memory_pool().free_all_blocks() between phases, or use cupy.cuda.MemoryAsyncPool.",
     "cupy.get_default_memory_pool().free_all_blocks() gives back what is free."},
    {"rmm", "RMM", "buffers",
     "A DeviceBuffer, or a cuDF column or slice, keeps its block. Keep to_pandas() or a copy of the rows that "
     "you need, or drop the reference.",
     "Use rmm.mr.ArenaMemoryResource or rmm.mr.CudaAsyncMemoryResource.",
     "initial_pool_size sets how much it takes at the start."},
    {"dali", "DALI", "batches",
     "A pipeline's output, or a sample of it, keeps the whole batch. Keep a copy of what you need, or drop the "
     "reference.",
     "Give operators a bytes_per_sample_hint, so that their buffers are sized once.",
     "nvidia.dali.backend.ReleaseUnusedMemory() gives back what is free."},
};

}  // namespace

const Framework kPyTorch{
    "",
    "PyTorch",
    "tensors",
    "Find what refers to them, and drop that reference.",
    "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or bucket batch sizes so that blocks are reused.",
    "torch.cuda.empty_cache() gives back what is free."};

const Framework kUsersPool{"",
                           "",
                           "blocks",
                           "Give each back to the pool when its step is done. If the pool frees them all at once, tell "
                           "gpuleak with gpuleak_pool_reset().",
                           "Have the pool reuse its free room, or give back the segments that are empty.",
                           ""};

const Framework* find_framework(std::string_view pool) {
  const Framework* found = std::ranges::find(kFrameworks, pool, &Framework::pool);
  return found != std::end(kFrameworks) ? found : nullptr;
}

}  // namespace gpuleak
