"""Host memory in programs that are not ours."""

import sys

from harness import FIXED_SAMPLER, PROGRAMS, SOURCES, mark_in, place
from pytest import approx
from pytorch import run_script

LOADER = ("host/data_loader.py", PROGRAMS / "libvoxels.so")


def test_an_extension_that_leaks_in_data_loader_workers_is_shown_once_with_both_lines(gpuleak):
    outcome = run_script(gpuleak, *LOADER, "leak", **FIXED_SAMPLER)
    errors = outcome.findings(severity="error")
    workers = [process["pid"] for process in outcome.report["processes"] if process["role"] == "worker"]
    assert sorted(error["pid"] for error in errors) == sorted(workers), outcome.stderr
    lines = [mark_in("host/voxels.cpp"), mark_in("host/data_loader.py")]
    for error in errors:
        assert [place(frame) for frame in error["stack"] if frame["user"]][:2] == lines
        assert error["live"]["bytes"] == approx(300 * 13_000, rel=0.35)
    assert outcome.text.count("leak: host heap") == 1
    assert "(4 workers" in outcome.text
    assert all(f"{file}:{line}" in outcome.text for file, line in lines)


def test_the_fixed_extension_is_clean(gpuleak):
    run_script(gpuleak, *LOADER, "fixed").assert_clean()


def test_a_loss_kept_with_its_graph_is_found_at_the_users_line(gpuleak):
    error = run_script(gpuleak, "host/cpu_training.py", "leak", **FIXED_SAMPLER).only_error()
    assert (error["domain"], place(error["culprit"])) == ("host", mark_in("host/cpu_training.py"))
    # Each kept tensor is one of several of its size from the same allocator, so few of them are sampled.
    assert error["live"]["bytes"] == approx(150 * 256 * (64 + 512) * 4, rel=0.6)


def test_a_loss_kept_as_a_number_is_clean(gpuleak):
    run_script(gpuleak, "host/cpu_training.py", "fixed").assert_clean()


def test_fitting_scikit_learn_models_is_clean(gpuleak):
    gpuleak.run(sys.executable, SOURCES / "host/fit_models.py", env={"OMP_NUM_THREADS": "1"}).assert_clean()


def test_a_compiler_is_clean(gpuleak):
    source = gpuleak.folder / "match.cpp"
    source.write_text(
        '#include <regex>\nbool matches(const char* text) { return regex_match(text, std::regex("a+")); }\n'
    )
    gpuleak.run("g++", "-c", source).assert_clean()
