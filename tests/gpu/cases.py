"""What scripts/gpu-check runs. To add a case, add a row to CASES."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from readings import Reading, cross_check, driver_growth, meter, workspace

SOURCES = Path(__file__).resolve().parent / "programs"
MIB = 1 << 20
STEPS = 60


@dataclass(frozen=True)
class Program:
    """Run as `PROGRAM MARK leak|fixed`. With no compiler, it is a Python script."""

    name: str
    source: Path
    compiler: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()


@dataclass(frozen=True)
class Case:
    """The leaking twin must give this one error, at the line whose comment is `mark`. None is not compared.

    A case with a `reading` has that taken from the leaking twin's report instead.
    """

    name: str
    program: Program
    mark: str
    resource: str
    bytes: int | None = None
    call: str | None = None
    objects: int | None = STEPS
    tolerance: float = 0.0  # of bytes
    domain: str = "cuda"
    kind: str = "leak"
    environment: dict[str, str] = field(default_factory=dict)
    options: tuple[str, ...] = ()  # of gpuleak run
    reading: Reading | None = None


STATIC = Program("static", SOURCES / "runtime.cu", ("nvcc", "-cudart=static"))
SHARED = Program("shared", SOURCES / "runtime.cu", ("nvcc", "-cudart=shared"))
PER_THREAD = Program("per-thread", SOURCES / "runtime.cu", ("nvcc", "--default-stream=per-thread"))
INTEROP = Program("interop", SOURCES / "interop.cu", ("nvcc",), ("-lEGL", "-lOpenGL"))
# Linked, so that the kit carries CUPTI and the tracer finds it loaded.
CUPTI = Program("cupti", SOURCES / "runtime.cu", ("nvcc",), ("-Xlinker", "--no-as-needed", "-lcupti"))
SERVER = Program("server", SOURCES / "server.cu", ("nvcc",))
MIGRATION = Program("migration", SOURCES / "migration.cu", ("nvcc",), ("-lEGL", "-lOpenGL"))
FRAMEWORKS = Program("frameworks", SOURCES / "frameworks.py")
TRAINING = Program("training", SOURCES / "training.py")

NATIVE_BYTES = STEPS * 4 * MIB
# Containers often mount NVIDIA's EGL driver without the file that tells the loader of it.
NVIDIA_EGL = {"__EGL_VENDOR_LIBRARY_FILENAMES": str(SOURCES / "nvidia_egl.json")}


def runtime(program, mark, resource, size, call):
    return Case(f"{program.name}/{mark}", program, mark, resource, size, call)


def interop(mark, resource, **expected):
    return Case(f"interop/{mark}", INTEROP, mark, resource, environment=NVIDIA_EGL, **expected)


def framework(name, mark, resource="block", domain="pool", **environment):
    expected = {"bytes": STEPS * 16 * MIB, "objects": None, "tolerance": 0.15, "domain": domain}
    return Case(name, FRAMEWORKS, mark, resource, environment=environment, **expected)


def pytorch(allocator, mark, resource="tensor", size=MIB):
    setting = {"native": "", "expandable": "expandable_segments:True", "async": "backend:cudaMallocAsync"}[allocator]
    expected = {"bytes": STEPS * size, "objects": None, "tolerance": 0.05, "domain": "torch"}
    environment = {"PYTORCH_CUDA_ALLOC_CONF": setting}
    return Case(f"pytorch/{allocator}/{mark}", TRAINING, mark, resource, environment=environment, **expected)


CASES = [
    runtime(STATIC, "device", "device_memory", NATIVE_BYTES, "cudaMalloc"),
    runtime(STATIC, "pitched", "device_memory", NATIVE_BYTES, "cudaMallocPitch"),
    runtime(STATIC, "managed", "managed_memory", NATIVE_BYTES, "cudaMallocManaged"),
    runtime(STATIC, "pinned", "pinned_memory", NATIVE_BYTES, "cudaHostAlloc"),
    runtime(STATIC, "ordered", "device_memory", NATIVE_BYTES, "cudaMallocAsync"),
    runtime(STATIC, "array", "array", NATIVE_BYTES, "cudaMallocArray"),
    runtime(STATIC, "stream", "stream", None, "cudaStreamCreate"),
    runtime(STATIC, "event", "event", None, "cudaEventCreate"),
    runtime(STATIC, "graph", "graph", None, "cudaGraphCreate"),
    runtime(SHARED, "device", "device_memory", NATIVE_BYTES, "cudaMalloc"),
    runtime(SHARED, "pinned", "pinned_memory", NATIVE_BYTES, "cudaHostAlloc"),
    runtime(SHARED, "ordered", "device_memory", NATIVE_BYTES, "cudaMallocAsync"),
    runtime(PER_THREAD, "ordered", "device_memory", NATIVE_BYTES, None),
    interop("registration", "graphics_resource", call="cudaGraphicsGLRegisterBuffer"),
    interop("shared_buffer", "buffer", domain="gl", bytes=NATIVE_BYTES),
    Case("meter/account", STATIC, "device", "device_memory", reading=meter(NATIVE_BYTES)),
    Case("cupti/device", CUPTI, "device", "device_memory", options=("--cupti",), reading=cross_check(STEPS)),
    Case(
        "migration/map",
        MIGRATION,
        "migration",
        "context",
        environment=NVIDIA_EGL,
        reading=driver_growth("thread_migration"),
    ),
    Case("server/workspace", SERVER, "workspace", "device_memory", NATIVE_BYTES, "cudaMalloc", kind="thread_growth"),
    Case("server/balanced", SERVER, "balanced", "device_memory", reading=driver_growth(None)),
    *(framework(f"{name}/pool", name) for name in ("jax", "tensorflow", "onnxruntime", "cupy", "rmm", "arrow")),
    framework("jax/async", "jax", "device_memory", "cuda", XLA_PYTHON_CLIENT_ALLOCATOR="cuda_async"),
    pytorch("native", "outputs"),
    pytorch("expandable", "outputs"),
    pytorch("async", "outputs"),
    Case(
        "pytorch/workspace",
        TRAINING,
        "outputs",
        "tensor",
        domain="torch",
        environment={"TORCH_CUBLAS_WORKSPACE_CACHE": "1"},
        reading=workspace(),
    ),
    pytorch("native", "graph"),
    pytorch("native", "view"),
    pytorch("native", "small", size=4096),
    pytorch("native", "pinned", "pinned_memory"),
]
