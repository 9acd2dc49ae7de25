"""The README's walk-through, as a new user would take it, from the wheel and from a git URL.

Each builds the project again, and the wheel needs micromamba, so these run on demand: scripts/test tests/packages
"""

import gzip
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LEAK = 23
RENDER = """
import sys, time
import gpuleak, moderngl

context = moderngl.create_standalone_context(backend="egl")

def draw():
    context.texture((64, 64), 4)

def upload_mesh():
    context.buffer(reserve=4096)

if __name__ == "__main__":
    for _ in range(60):
        draw()
        if "mesh" in sys.argv:
            upload_mesh()
        gpuleak.step()
        time.sleep(0.004)
"""
TEST = """
import pytest, render

@pytest.mark.gpuleak(budget="1KiB")
def test_render():
    render.draw()
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([ROOT / "scripts/build-wheel", folder], check=True)
    (path,) = folder.glob("*.whl")
    return path


def walk_through(requirement, folder):
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    env = {**os.environ, "PATH": f"{folder}/venv/bin:{os.environ['PATH']}", "EGL_PLATFORM": "surfaceless"}
    # Neither a toolkit nor what scripts/setup unpacked may stand in for the package's own build requirements.
    env |= {"CUDA_HOME": str(folder / "none"), "GPULEAK_CACHE": str(folder / "none")}

    def shell(line, status=0):
        done = subprocess.run(line, shell=True, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    (folder / "render.py").write_text(RENDER)
    (folder / "test_render.py").write_text(TEST)
    shell(f"pip install --no-cache-dir '{requirement}' moderngl pytest")
    assert shell("gpuleak library").startswith(str(folder))
    shell("pytest test_render.py")
    assert "render.py:8" in shell("pytest --gpuleak test_render.py", 1)

    shell("gpuleak run --json known.json -- python render.py", LEAK)
    assert json.loads((folder / "known.json").read_text())["findings"][0]["rate"]["objects_per_step"] == 1
    shell("gpuleak run --baseline known.json -- python render.py")
    assert "render.py:11" in shell("gpuleak run --baseline known.json -- python render.py mesh", LEAK)
    shell("echo leak:upload_mesh > known.supp")
    shell("gpuleak run --baseline known.json --suppressions known.supp -- python render.py mesh")
    shell("gpuleak report known.json --markdown ticket.md --html report.html", LEAK)
    assert all("render.py:8" in (folder / name).read_text() for name in ("ticket.md", "report.html"))
    shell("gpuleak report known.json --junit leaks.xml --pprof leaks.pb.gz", LEAK)
    assert "render.py:8" in (folder / "leaks.xml").read_text()
    assert b"render.py:8" in gzip.decompress((folder / "leaks.pb.gz").read_bytes())
    assert "serving http" in shell("timeout 2 gpuleak watch . --listen 0", 124)
    assert "gpuleak: " in shell("gpuleak run -- python -c 'import gpuleak; assert gpuleak.report().html'")


def test_the_wheel(wheel, tmp_path):
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = [Path(name) for name in archive.namelist() if not name.endswith("/")]
        (notice,) = (archive.read(str(name)).decode() for name in names if name.name == "BUNDLED.md")
    bundled = {name.name.partition("-")[0] for name in names if name.parent.name == "gpuleak.libs"}
    assert "libdw" in bundled
    assert {library for library in bundled if library not in notice} == set()
    walk_through(wheel, tmp_path)


def test_the_wheel_on_glibc_2_28(wheel, tmp_path):
    conda = Path(subprocess.check_output([ROOT / "scripts/locate", "cache"], text=True).strip()) / "wheel/conda"
    glibc = conda / "x86_64-conda-linux-gnu/sysroot/lib64"
    # Such a system has its own C++ runtime, which the sysroot lacks. auditwheel has checked the versions that are used.
    runtime = tmp_path / "runtime"
    runtime.mkdir()
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        (runtime / name).symlink_to(conda / "lib" / name)
    loader = [glibc / "ld-2.28.so", "--library-path", f"{glibc}:{runtime}"]
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    library, traces = tmp_path / "gpuleak/lib/libgpuleak.so", tmp_path / "traces"
    assert "PATH" not in subprocess.check_output(["readelf", "--dynamic", library], text=True)

    source = ROOT / "tests/programs/host/mmap_short_unmap.c"
    subprocess.run([conda / "bin/x86_64-conda-linux-gnu-gcc", "-g", source, "-o", tmp_path / "job"], check=True)
    env = {"LD_PRELOAD": str(library), "GPULEAK_OUTPUT": str(traces)}
    subprocess.run([*loader, tmp_path / "job", "leak"], env=env, check=True)
    report = subprocess.run(
        [*loader, tmp_path / "gpuleak/bin/gpuleak", "report", traces], capture_output=True, text=True
    )
    assert report.returncode == LEAK, report.stdout + report.stderr
    assert f"{source.name}:" in report.stdout


def test_a_git_url(tmp_path):
    walk_through(f"git+{ROOT.as_uri()}", tmp_path)
