"""A form never destroys a file, and a wrong JSON file is refused."""

import json
import os
import resource
import shutil
import stat

import pytest
from harness import INCONCLUSIVE, LEAK, OWN_FAILURE, PROGRAMS, SIMULATED, Tracer

LIFETIME = PROGRAMS / "lifetime"
DEEP = "[" * 200_000 + "]" * 200_000
WIDE = json.dumps({str(key): 0 for key in range(100_000)})


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return Tracer(tmp_path_factory.mktemp("recorded")).run(LIFETIME, "leak", env=SIMULATED)


@pytest.fixture
def folder(tmp_path, recorded):
    shutil.copytree(recorded.traces, tmp_path / "traces")
    shutil.copy(next(recorded.traces.glob("*.gpuleak")), tmp_path / "renamed")
    (tmp_path / "old.json").write_text(json.dumps(recorded.report))
    (tmp_path / "link.json").symlink_to("old.json")
    (tmp_path / "known.supp").write_text("leak:nothing\n")
    (tmp_path / "settings.yaml").write_text("steps: 3\n")
    (tmp_path / "wrap").write_text('#!/bin/sh\nexec "$@"\n')
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("report --json renamed traces", "a file of a trace"),
        ("report old.json --json old.json", "an input"),
        ("report traces --baseline old.json --json ./old.json", "the baseline"),
        ("run --baseline old.json --json link.json -- touch ran", "the baseline"),
        ("report traces --suppressions known.supp --markdown known.supp", "the suppressions file"),
        ("report traces --json new --html traces/../new", "the target of --json too"),
        ("run --html wrap touch ran", "a program"),
        ("run --json settings.yaml -- touch ran settings.yaml", "part of the command"),
        ("run --json settings.yaml -- touch ran --reference=settings.yaml", "part of the command"),
        ("run --json result -- sh -c :>ran;:>result", "part of the command"),
    ],
)
def test_a_target_that_is_something_else_is_refused(gpuleak, folder, arguments, cause):
    before = contents(folder)
    done = gpuleak.invoke(*arguments.split())
    assert (done.returncode, cause in done.stderr) == (OWN_FAILURE, True), done.stderr
    assert contents(folder) == before


def test_a_forgotten_name_destroys_no_file_of_a_trace(gpuleak, folder):
    before = contents(folder)
    files = list((folder / "traces").glob("[!.]*"))
    assert len(files) >= 3
    for file in files:
        assert gpuleak.invoke("report", "--json", file, "traces").returncode == OWN_FAILURE
    assert contents(folder) == before


def test_a_failed_write_leaves_the_old_file_and_costs_no_other_form(gpuleak, folder):
    before = contents(folder)
    done = gpuleak.invoke(
        *["report", "traces", "--json", "old.json", "--folded", "small"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024)),
    )
    assert (done.returncode, "cannot write old.json: File too large" in done.stderr) == (OWN_FAILURE, True)
    after = contents(folder)
    assert b"run_loop" in after.pop(folder / "small")
    assert after == before


def test_a_file_is_replaced_behind_its_symlink_and_keeps_its_mode(gpuleak, folder):
    (folder / "old.json").chmod(0o640)
    gpuleak.invoke("report", "traces", "--markdown", "link.json", "--html", "traces/page.html", umask=0o022)
    assert (folder / "link.json").is_symlink()
    assert (folder / "old.json").read_text().startswith("## gpuleak: LEAK")
    assert [stat.S_IMODE((folder / name).stat().st_mode) for name in ("old.json", "traces/page.html")] == [0o640, 0o644]


def test_an_open_descriptor_is_written_to_and_not_replaced(gpuleak, folder):
    with open(folder / "log", "w+") as log:
        print("earlier", file=log, flush=True)
        options = ["--markdown", f"/dev/fd/{log.fileno()}", "--json", os.devnull, "--html", os.devnull]
        assert gpuleak.invoke("report", "traces", *options, pass_fds=[log.fileno()]).returncode == LEAK
        log.seek(0)
        assert log.read().startswith("earlier\n## gpuleak: LEAK")


@pytest.mark.parametrize("mistake", [["--", "no-such-command"], ["--budget", "much", "--", "true"]])
def test_only_a_folder_that_gpuleak_made_is_removed(gpuleak, tmp_path, mistake):
    (tmp_path / "mine").mkdir()
    for name in ("mine", "new"):
        assert gpuleak.invoke("run", "-o", name, *mistake).returncode in (127, OWN_FAILURE)
    assert list(tmp_path.rglob("*")) == [tmp_path / "mine"]


@pytest.mark.parametrize(
    ("text", "cause"), [(DEEP, "nested too deeply"), (WIDE, "too many keys")], ids=["deep", "wide"]
)
@pytest.mark.parametrize("use", ["report given", "report traces --baseline given", "diff traces given"])
def test_a_monstrous_report_is_refused(gpuleak, folder, use, text, cause):
    (folder / "given").write_text(text)
    done = gpuleak.invoke(*use.split())
    assert (done.returncode, cause in done.stderr) == (OWN_FAILURE, True), done.stderr


@pytest.mark.parametrize("text", [f'{{"run": 1, "command": {DEEP}, "pid": 1}}', WIDE, "{}", "[]"], ids=range(4))
def test_a_wrong_file_beside_the_traces_is_damage(gpuleak, folder, text):
    (symbols,) = folder.glob("traces/*.symbols.json")
    symbols.write_text(text)
    assert gpuleak.report("traces").status == LEAK
    (record,) = folder.glob("traces/*.launch.json")
    record.write_text(text)
    outcome = gpuleak.report("traces", "--budget", "1GiB")
    assert (outcome.status, f"{record.name} is damaged" in outcome.text) == (INCONCLUSIVE, True)
