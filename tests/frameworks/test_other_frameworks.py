"""The frameworks that are too large for CI. Run with `scripts/test tests/frameworks`."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from framework_checks import check_counter, check_healthy, check_leak
from harness import Tracer
from pytorch import simulated_environment

FRAMEWORKS = ["tensorflow", "onnxruntime", "cupy", "rmm"]


@pytest.fixture
def gpuleak(tmp_path):
    return Tracer(tmp_path)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_kept_arrays_are_one_leak_at_their_line(gpuleak, framework):
    check_leak(gpuleak, framework)


@pytest.mark.parametrize("twin", ["fixed", "window", "varied"])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_healthy_twin_is_clean(gpuleak, framework, twin):
    check_healthy(gpuleak, framework, twin)


@pytest.mark.parametrize("framework", ["tensorflow", "cupy", "rmm"])  # ONNX Runtime gives Python no count
def test_live_bytes_are_the_frameworks_own_count(gpuleak, framework):
    check_counter(gpuleak, framework)


def test_tensorflow_with_growth_allowed_is_still_one_leak(gpuleak):
    check_leak(gpuleak, "tensorflow", TF_FORCE_GPU_ALLOW_GROWTH="true")


@pytest.mark.parametrize(
    ("framework", "name"),
    [
        ("jax", "JAX"),
        ("tensorflow", "TensorFlow"),
        ("onnxruntime", "ONNX Runtime"),
        ("cupy", "CuPy"),
        ("rmm", "RMM"),
        ("dali", "DALI"),
    ],
)
def test_doctor_sees_it(gpuleak, framework, name):
    text = " ".join(gpuleak.invoke("doctor", env=simulated_environment(framework)).stdout.split())
    assert f"seen {name} " in text
