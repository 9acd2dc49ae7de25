#include "report/doctor/framework_scripts.h"

#include "report/doctor/plant.h"
#include "report/model/words.h"

namespace gpuleak {
namespace {

// A model of one Identity node, written out as a protocol buffer since the onnx package is seldom there.
constexpr std::string_view kOnnxSession =
    R"(import numpy; f = lambda number, data: bytes([number << 3 | 2, len(data)]) + data; )"
    R"(value = lambda name: f(1, name) + f(2, f(1, b"\x08\x02")); )"
    R"(graph = f(1, f(1, b"x") + f(2, b"y") + f(4, b"Identity")) + f(2, b"g") + f(11, value(b"x")) + f(12, value(b"y")); )"
    R"(session = m.InferenceSession(b"\x08\x08" + f(7, graph) + f(8, b"\x10\x11"), providers=["CPUExecutionProvider"]))";

constexpr std::string_view kDaliPipeline =
    R"(import numpy; graph = lambda: m.fn.external_source(lambda: [numpy.zeros(SIZE, "uint8")]).gpu(); )"
    R"(pipeline = m.pipeline_def(graph)(batch_size=1, num_threads=1, device_id=0); pipeline.build())";

constexpr FrameworkScript kScripts[] = {
    {"PyTorch", "torch", "m.cuda.init()", R"(m.empty(SIZE, dtype=m.uint8, device="cuda"))"},
    {"JAX", "jax", R"(import numpy; gpu = m.devices("cuda")[0])",
     R"(m.device_put(numpy.zeros(SIZE, "uint8"), gpu).block_until_ready())"},
    {"TensorFlow", "tensorflow", R"(m.config.list_physical_devices("GPU")[0])", "m.zeros([SIZE // 4])"},
    {"ONNX Runtime", "onnxruntime", kOnnxSession, R"(session.run(None, {"x": numpy.zeros(SIZE, "uint8")}))"},
    {"Arrow", "pyarrow", "pass", "m.allocate_buffer(SIZE)"},
    {"CuPy", "cupy", "m.cuda.runtime.getDeviceCount()", R"(m.empty(SIZE, "uint8"))"},
    {"RMM", "rmm", "m.reinitialize(pool_allocator=True, initial_pool_size=256 * SIZE)", "m.DeviceBuffer(size=SIZE)"},
    {"DALI", "nvidia.dali", kDaliPipeline, "pipeline.run()"},
};

}  // namespace

std::string FrameworkScript::text() const {
  return fmt::format(R"(import os, sys, time
# Another job may be using the device.
os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", TF_FORCE_GPU_ALLOW_GROWTH="true")
os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
SIZE, kept = {}, []
try:
    import {} as m
    {}
except Exception:
    sys.exit({})
for _ in range({}):
    kept.append({})
    time.sleep(0.01)
)",
                     kPlantedBytes, module, set_up, kNothingToPlantOn, kPlantedSteps, make);
}

std::span<const FrameworkScript> framework_scripts() { return kScripts; }

}  // namespace gpuleak
