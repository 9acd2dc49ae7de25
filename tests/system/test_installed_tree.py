"""What `cmake --install` gives, after the tree has been moved."""

import re
import subprocess

import pytest
from harness import BUILD, LEAK, PROGRAMS, ROOT, TIMEOUT, environment

PROGRAM = """
#include <gpuleak.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
  for (int step = 0; step < 60; step++) {
    char* frame = mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    frame[0] = 1;
    gpuleak_step();
    usleep(5000);
  }
}
"""


def run(*command, **options):
    return subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=TIMEOUT, **options)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first", check=True)
    return (folder / "first").rename(folder / "moved here")


def test_it_finds_a_leak_with_its_own_library(prefix, tmp_path):
    assert run(prefix / "bin/gpuleak", "library").stdout.strip() == str(prefix / "lib/libgpuleak.so")
    done = run(prefix / "bin/gpuleak", "run", "--", PROGRAMS / "gl_fence_sync", "leak", cwd=tmp_path)
    assert done.returncode == LEAK, done.stderr
    for binary in ("bin/gpuleak", "lib/libgpuleak.so"):
        assert "PATH)" not in run("readelf", "--dynamic", prefix / binary, check=True).stdout


def test_the_ctest_recipe_of_the_manual_fails_a_leaking_program(prefix, tmp_path):
    (recipe,) = re.findall(r"```cmake\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
    (tmp_path / "render.c").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(user C)\nenable_testing()\nadd_executable(render render.c)\n"
        + recipe
    )
    run("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Debug", cwd=tmp_path, check=True)
    run("cmake", "--build", "out", cwd=tmp_path, check=True)
    assert run(tmp_path / "out/render").returncode == 0
    done = run("ctest", "--test-dir", "out", "--output-on-failure", cwd=tmp_path)
    assert done.returncode != 0
    assert re.search(r"1 MiB/step .* at render.c:8", done.stdout), done.stdout


def test_the_man_page_renders_and_has_every_command(prefix):
    page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / "share/man/man1/gpuleak.1", check=True)
    assert page.stderr == ""
    commands = complete(prefix, "")
    assert len(commands) >= 6
    assert all(f"gpuleak {command}" in page.stdout for command in commands)


def complete(prefix, *words):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _gpuleak "$1"; echo "${COMPREPLY[@]}"'
    completion = prefix / "share/bash-completion/completions/gpuleak"
    return run("bash", "-c", script, completion, prefix / "bin/gpuleak", *words, check=True).stdout.split()


def test_completion(prefix):
    assert complete(prefix, "r") == ["run", "report"]
    assert complete(prefix, "run", "--b") == ["--baseline", "--budget"]
    assert complete(prefix, "run", "--", "python", "--b") == []
