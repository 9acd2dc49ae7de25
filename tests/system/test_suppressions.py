"""Suppression patterns, against the real LeakSanitizer."""

import os
import subprocess

import pytest
from harness import FIXED_SAMPLER, LEAK, SOURCES, Tracer, marked_line

SOURCE = SOURCES / "host/through_library.cpp"
LINE = marked_line(SOURCE)
# fmt: off
PATTERNS = [
    "main", "^main$", "^ain", "mai$", "malloc", "*", "nothing", "LOAD_MESH",
    "load_mesh", "^load_mesh", "store::load_mesh", "^store::", "load_mesh$", "load_mesh(unsigned long)$", "store*mesh",
    "mesh*store", "draw_frame", "^draw_frame()$", "^draw_frame$", "^*frame*$", "draw_?rame",
    "through_library.cpp", "host/through", "^/*/host/*.cpp$", "through_library.c$", "^through_library.cpp",
    "libstore.so", "/vendor/", "vendor/libstore.so$", "^/*/vendor/lib*.so$",
    "^vendor/libstore", "vendor/libother", "/bin/viewer",
]
# fmt: on


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    library, compile_ = folder / "vendor/libstore.so", ["g++", "-g", SOURCE]
    for name in ("vendor", "bin", "sanitized/bin"):
        (folder / name).mkdir(parents=True)
    subprocess.run([*compile_, "-DLIBRARY", "-shared", "-fPIC", "-o", library], check=True)
    subprocess.run([*compile_, library, "-o", folder / "bin/viewer"], check=True)
    subprocess.run([*compile_, library, "-fsanitize=leak", "-o", folder / "sanitized/bin/viewer"], check=True)
    return folder / "sanitized/bin/viewer", Tracer(folder).run(folder / "bin/viewer", env=FIXED_SAMPLER).traces


def judged(gpuleak, traces, text):
    (gpuleak.folder / "known.supp").write_text(text)
    return gpuleak.report(traces, "--suppressions", "known.supp")


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_pattern_takes_what_leaksanitizer_takes(gpuleak, built, pattern):
    sanitized, traces = built
    status = judged(gpuleak, traces, f"leak:{pattern}\n").status
    env = {**os.environ, "LSAN_OPTIONS": f"suppressions={gpuleak.folder}/known.supp"}
    assert status == subprocess.run([sanitized], env=env, capture_output=True).returncode


@pytest.mark.parametrize(
    ("pattern", "status"),
    [
        (f"through_library.cpp:{LINE}", 0),
        (f"host/through_library.cpp:{LINE}  # known, see the ticket", 0),
        (f"{SOURCE}:{LINE}", 0),
        (f"*library.cpp:{LINE}$", 0),
        (f"library.cpp:{LINE}", LEAK),
        (f"through_library.cpp:{LINE // 10}", LEAK),
        (f"through_library.cpp:{LINE}0", LEAK),
        ("load_mesh\t# a comment", 0),
        ("load_mesh#1", LEAK),
        ("^libstore*.so$", 0),
    ],
    ids=range(10),
)
def test_a_place_a_comment_and_a_modules_own_name(gpuleak, built, pattern, status):
    assert judged(gpuleak, built[1], f"leak:{pattern}\n").status == status


def test_the_report_shows_what_each_pattern_took(gpuleak, built):
    outcome = judged(gpuleak, built[1], "leak:nothing\nleak:main\n")
    assert f"leak:main (line 2) took 1 finding, 60 MiB, at through_library.cpp:{LINE}." in outcome.text
