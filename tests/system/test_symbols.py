"""Names and lines of native frames, and the ids that rest on them."""

import re
import subprocess

import pytest
from harness import ROOT, SOURCES, TIMEOUT, mark_in, place

SOURCE = "process/inlined.cpp"


def build(folder, *flags, lines_above=0):
    folder.mkdir(exist_ok=True)
    (folder / "inlined.cpp").write_text("\n" * lines_above + (SOURCES / SOURCE).read_text())
    command = ["c++", "-O2", "-g", "-pthread", f"-I{ROOT / 'include'}", *flags, "inlined.cpp", "-o", "program", "-ldl"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "program"


def assert_fully_named(error):
    frames = [frame for frame in error["stack"] if frame["user"]][:3]
    assert [place(frame) for frame in frames] == [
        mark_in(SOURCE, mark) for mark in ("culprit", "inlines it", "calls it")
    ]
    assert "app::start_worker" in frames[0]["function"]
    assert "app::step<int>" in frames[1]["function"]
    assert place(error["culprit"]) == mark_in(SOURCE)


@pytest.mark.parametrize("flags", [[], ["-O0"], ["-no-pie", "-fno-pie"], ["-gdwarf-4", "-gz"]], ids=str)
def test_inlined_frames_have_their_own_names_and_lines(gpuleak, tmp_path, flags):
    error = gpuleak.run(build(tmp_path, *flags)).only_error()
    assert_fully_named(error)
    assert error["rate"]["objects_per_step"] == pytest.approx(1, rel=0.05)


def test_a_program_started_through_the_loader_is_named(gpuleak, tmp_path):
    program = build(tmp_path)
    headers = subprocess.check_output(["readelf", "--program-headers", program], text=True)
    loader = re.search(r"interpreter: (.*)\]", headers)[1]
    assert_fully_named(gpuleak.run(loader, program).only_error())


def test_a_separate_debug_file_is_used(gpuleak, tmp_path):
    program = build(tmp_path)
    subprocess.run(["objcopy", "--only-keep-debug", "program", "program.debug"], cwd=tmp_path, check=True)
    subprocess.run(["objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", "program"], cwd=tmp_path, check=True)
    assert_fully_named(gpuleak.run(program).only_error())


def test_without_debug_information_the_function_is_named(gpuleak, tmp_path):
    culprit = gpuleak.run(build(tmp_path, "-g0")).only_error()["culprit"]
    assert "app::step<int>" in culprit["function"]
    assert culprit["line"] is None


def test_a_stripped_program_still_gets_its_verdict(gpuleak, tmp_path):
    error = gpuleak.run(build(tmp_path, "-s")).only_error()
    assert error["live"]["objects"] == 60
    assert {frame["line"] for frame in error["stack"] if frame["module"] == "program"} == {None}


def test_a_program_rebuilt_after_its_run_was_judged_keeps_its_old_lines(gpuleak, tmp_path):
    traces = gpuleak.run(build(tmp_path)).traces
    build(tmp_path, "-O1", lines_above=5)
    assert_fully_named(gpuleak.report(traces).only_error())


def test_a_program_rebuilt_before_any_report_gives_no_wrong_lines(gpuleak, tmp_path):
    with gpuleak.running(build(tmp_path)) as (job, traces):
        assert job.wait(TIMEOUT) == 0
    build(tmp_path, "-O1", lines_above=5)
    outcome = gpuleak.report(traces)
    assert {frame["line"] for frame in outcome.only_error()["stack"] if frame["module"] == "program"} == {None}
    assert "rebuilt since the run" in outcome.text


def test_an_id_survives_a_rebuild_in_another_folder_with_lines_added(gpuleak, tmp_path):
    before = gpuleak.run(build(tmp_path / "one")).only_error()
    after = gpuleak.run(build(tmp_path / "two", "-O0", lines_above=5)).only_error()
    assert (after["id"], after["culprit"]["line"]) == (before["id"], before["culprit"]["line"] + 5)
