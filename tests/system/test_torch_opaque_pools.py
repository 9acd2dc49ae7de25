"""Pools whose contents cannot be seen. A stand-in takes each real library's file name."""

import shutil
import sys

import pytest
from harness import INCONCLUSIVE, MIB, PROGRAMS, SIMULATED, SOURCES, mark_in, place
from scenarios import notes_on

SCRIPT = "torch/use_pool.py"
SETTINGS = {
    "jax_plugins/xla_cuda12/xla_cuda_plugin.so": "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async",
    "cupy/cuda/memory.so": "cupy.cuda.set_allocator(None)",
    "tensorflow/libtensorflow_framework.so.2": "TF_GPU_ALLOCATOR=cuda_malloc_async",
    "onnxruntime/capi/libonnxruntime.so.1.20.1": "version 1.23 or later",
    "librmm/lib64/librmm.so": "pool_allocator=False",
    "nvidia/dali/libdali_core.so": "DALI_USE_DEVICE_MEM_POOL=0",
}


def run_pool(gpuleak, name, first_mib, mib_a_step):
    library = gpuleak.folder / "site-packages" / name
    library.parent.mkdir(parents=True)
    shutil.copy(PROGRAMS / "libstand_in_pool.so", library)
    return gpuleak.run(sys.executable, SOURCES / SCRIPT, library, first_mib, mib_a_step, env=SIMULATED)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_pool_that_takes_most_of_the_device_is_not_called_clean(gpuleak, name):
    outcome = run_pool(gpuleak, name, 18 << 10, 0)
    assert outcome.status == INCONCLUSIVE, outcome.stderr
    assert "not its contents" in notes_on(outcome, "cuda")
    assert SETTINGS[name] in outcome.text


def test_a_small_pool_is_clean_with_a_note(gpuleak):
    outcome = run_pool(gpuleak, "cupy/cuda/memory.so", 64, 0)
    outcome.assert_clean()
    assert "CuPy's pool of 64 MiB is seen, but not its contents" in notes_on(outcome, "cuda")


def test_a_pytorch_with_no_hook_point_gives_the_drivers_view(gpuleak):
    outcome = run_pool(gpuleak, "torch/lib/libc10_cuda.so", 20, 2)
    error = outcome.only_error()
    assert (error["domain"], error["live"]["bytes"]) == ("cuda", 100 * MIB)
    assert place(error["culprit"]) == mark_in(SCRIPT)
    assert "does not report its tensors" in notes_on(outcome, "torch")
