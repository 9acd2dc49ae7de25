import subprocess
import sys

import pytest
from harness import BUILD, ROOT, environment

TESTS = """
import time

import moderngl
import pytest


@pytest.fixture(scope="session")
def context():
    return moderngl.create_standalone_context(backend="egl")


@pytest.mark.gpuleak
def test_leaks(context):
    context.texture((64, 64), 4)


@pytest.mark.gpuleak
def test_tidy(context):
    context.texture((64, 64), 4).release()


@pytest.mark.gpuleak(repeat=30, budget="16KiB/step")
def test_within_budget(context):
    context.texture((64, 64), 4)


def test_leaks_in_its_own_loop(context):
    for _ in range(50):
        context.buffer(reserve=1024)
        time.sleep(0.004)


def test_plain():
    assert sum(range(5)) == 10
"""


def run_pytest(folder, *options):
    (folder / "test_render.py").write_text(TESTS)
    env = environment({"PYTHONPATH": str(ROOT / "python")})
    env["PATH"] = f"{BUILD / 'bin'}:{env['PATH']}"
    command = [sys.executable, "-m", "pytest", "-p", "gpuleak.pytest_plugin", *options]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=180)


@pytest.mark.parametrize("options", [[], ["-n", "2"]], ids=["plain", "xdist"])
def test_the_tests_that_leak_fail_and_show_their_finding(tmp_path, options):
    done = run_pytest(tmp_path, "--gpuleak", *options)
    failed = {line.split("::")[1].split()[0] for line in done.stdout.splitlines() if line.startswith("FAILED")}
    assert (done.returncode, failed) == (1, {"test_leaks", "test_leaks_in_its_own_loop"}), done.stdout + done.stderr
    assert "gl texture grows by 16 KiB/step" in done.stdout
    assert "test_render.py:15" in done.stdout


def test_without_the_option_marked_tests_just_run(tmp_path):
    done = run_pytest(tmp_path)
    assert (done.returncode, "5 passed" in done.stdout) == (0, True), done.stdout
