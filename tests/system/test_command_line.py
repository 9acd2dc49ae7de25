"""What scripts and users rely on: statuses, options, streams, signals and the look of the text."""

import fcntl
import json
import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest
from harness import (
    BUILD,
    GPULEAK,
    INCONCLUSIVE,
    LEAK,
    LIBRARY,
    OWN_FAILURE,
    PROGRAMS,
    ROOT,
    SIMULATED,
    SOURCES,
    TIMEOUT,
    Tracer,
    environment,
    validator,
    wait_until,
)

LIFETIME = PROGRAMS / "lifetime"
ESCAPE = "\x1b["


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    gpuleak = Tracer(tmp_path_factory.mktemp("recorded"))
    return {action: gpuleak.run(LIFETIME, action, env=SIMULATED) for action in ("leak", "work", "brief")}


def on_a_terminal(*arguments, env=None):
    ours, theirs = pty.openpty()
    env = {name: value for name, value in environment().items() if name != "NO_COLOR"} | {
        "TERM": "xterm",
        **(env or {}),
    }
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        subprocess.run([GPULEAK, *arguments], stdin=terminal, stdout=terminal, env=env, timeout=TIMEOUT)
        return screen.read(65536).decode(errors="replace")


@pytest.mark.parametrize(
    ("action", "options", "status"),
    [
        ("work", "", 0),
        ("leak", "", LEAK),
        ("brief", "", INCONCLUSIVE),
        ("leak", "--fail-on none", 0),
        ("leak", "--fail-on inconclusive", 0),
        ("brief", "--fail-on leak", 0),
        ("work", "--fail-on unmatched", LEAK),
        ("work", "--fail-on misuse,high_water", 0),
        ("work", "--require cuda", 0),
        ("work", "--require cuda,gl", INCONCLUSIVE),
        ("leak", "--require gl", LEAK),
    ],
)
def test_exit_status(gpuleak, recorded, action, options, status):
    assert gpuleak.report(recorded[action].traces, *options.split()).status == status


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        ("run --bogus -- true", OWN_FAILURE, "--bogus"),
        ("run", OWN_FAILURE, "needs a command"),
        ("run --fail-on leek -- touch ran", OWN_FAILURE, "leek"),
        ("run --require vulkan -- touch ran", OWN_FAILURE, "vulkan"),
        ("run --json nowhere/report.json -- touch ran", OWN_FAILURE, "nowhere/report.json"),
        ("run -o plain_file/traces -- touch ran", OWN_FAILURE, "plain_file/traces"),
        ("run --sample-every often -- touch ran", OWN_FAILURE, "often"),
        ("run --sample-seed 1.5 -- touch ran", OWN_FAILURE, "1.5"),
        ("run -- no-such-command", 127, "no-such-command"),
        ("run -- ./plain_file", 126, "plain_file"),
        ("report nowhere", OWN_FAILURE, "nowhere"),
        ("frobnicate", OWN_FAILURE, "--help"),
    ],
)
def test_a_mistake_is_named_and_nothing_runs(gpuleak, tmp_path, arguments, status, named):
    (tmp_path / "plain_file").touch()
    done = gpuleak.invoke(*arguments.split())
    assert (done.returncode, done.stdout) == (status, "")
    assert named in done.stderr
    assert not (tmp_path / "ran").exists()


def test_run_speaks_on_stderr_and_report_on_stdout(gpuleak, recorded):
    run = recorded["leak"]
    report = gpuleak.report(run.traces)
    assert (run.stdout, report.stdout, report.report) == ("", run.stderr, run.report)


def test_json_on_stdout_is_all_that_is_there(gpuleak, recorded):
    done = gpuleak.invoke("report", recorded["leak"].traces, "--json", "-")
    validator().validate(json.loads(done.stdout))
    assert done.stderr.startswith("gpuleak: LEAK")


def test_the_streams_and_arguments_stay_the_commands(gpuleak):
    script = 'cat; printf "%s|" "$@"; echo complaint >&2'
    outcome = gpuleak.run("sh", "-c", script, "sh", "--json", "[a,b]", "", "--", input="typed\n")
    assert outcome.stdout == "typed\n--json|[a,b]||--|"
    assert outcome.stderr.startswith("complaint\n")


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_reaches_the_command_and_the_verdict_is_still_given(tmp_path, sent):
    command = [GPULEAK, "run", "-o", tmp_path, "--", "env", "--default-signal", LIFETIME, "leak", "wait"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=environment(SIMULATED), text=True, **pipes) as launcher:
        assert launcher.stdout.readline() == "waiting\n"
        launcher.send_signal(sent)
        assert launcher.wait(TIMEOUT) == 128 + sent
        assert launcher.stderr.read().startswith("gpuleak: LEAK")


def test_the_terminal_stays_the_commands(tmp_path):
    assert "mine" in on_a_terminal("run", "-o", tmp_path, "--", "sh", "-c", "[ -t 0 ] && [ -t 1 ] && echo mine")


def test_an_existing_preload_is_kept(gpuleak):
    outcome = gpuleak.run("cat", "/proc/self/maps", env={"LD_PRELOAD": "libepoxy.so.0"})
    assert "libepoxy.so" in outcome.stdout
    assert "libgpuleak.so" in outcome.stdout


def test_the_default_folder_is_new_and_named(gpuleak, tmp_path):
    done = gpuleak.invoke("run", "--", LIFETIME, "leak")
    (folder,) = tmp_path.iterdir()
    assert folder.name in done.stderr
    assert gpuleak.report(folder).status == LEAK


def test_a_reused_folder_gives_the_verdict_of_the_last_run(gpuleak):
    statuses = [gpuleak.invoke("run", "-o", "traces", "--", LIFETIME, action).returncode for action in ("leak", "work")]
    assert statuses == [LEAK, 0]


def test_colour_is_for_terminals_only(recorded):
    traces = recorded["leak"].traces
    assert ESCAPE in on_a_terminal("report", traces)
    assert ESCAPE not in on_a_terminal("report", traces, env={"NO_COLOR": "1"})
    assert ESCAPE not in recorded["leak"].stderr


def test_the_progress_line_is_for_terminals_only(gpuleak, terminal, tmp_path):
    script = shutil.copy(SOURCES / "python/secrets_in_source.py", tmp_path)
    traces = gpuleak.run(sys.executable, script).traces
    with open(script) as source:
        # A lease on the culprit's file holds both reports up, the one into a pipe for the longer.
        fcntl.fcntl(source, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(source, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        with gpuleak.started("report", traces, stderr=subprocess.PIPE) as piped:
            wait_until(lambda: fcntl.fcntl(source, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
            terminal.start(GPULEAK, "report", traces, ";", "set", "remain-on-exit", "on")
            terminal.showing("reading trace")
            source.close()
            assert (piped.communicate()[1], piped.returncode) == ("", LEAK)


def test_many_findings_fit_one_screen_and_verbose_gives_the_rest(gpuleak):
    outcome = gpuleak.run(sys.executable, SOURCES / "gl/objects.py", "leak", env={"PYOPENGL_PLATFORM": "egl"})
    lines = outcome.stderr.splitlines()
    assert len(lines) <= 50 and max(map(len, lines)) <= 120, outcome.stderr
    verbose = gpuleak.report(outcome.traces, "-v").stdout
    assert all(f"objects.py:{error['culprit']['line']}" in verbose for error in outcome.gpu_findings(severity="error"))


def test_python_step_marks_give_rates_per_step_and_need_no_tracer(gpuleak):
    command, env = [sys.executable, SOURCES / "python/marked_steps.py"], {"PYTHONPATH": str(ROOT / "python")}
    assert subprocess.run(command, env=environment(env)).returncode == 0
    outcome = gpuleak.run(*command, env=env)
    assert outcome.only_error()["rate"]["objects_per_step"] == pytest.approx(2, rel=0.05)
    assert outcome.report["processes"][0]["steps"] == 60


def test_without_marks_there_is_no_rate_per_step(recorded):
    assert recorded["leak"].only_error()["rate"]["bytes_per_step"] is None


def test_the_library_records_by_itself_and_in_silence(gpuleak, tmp_path):
    assert gpuleak.invoke("library").stdout == f"{LIBRARY}\n"
    env = environment({"LD_PRELOAD": str(LIBRARY), "GPULEAK_OUTPUT": "traces"})
    done = subprocess.run([LIFETIME, "leak"], env=env, cwd=tmp_path, capture_output=True, timeout=TIMEOUT)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert gpuleak.report(tmp_path / "traces").status == LEAK


def test_the_library_links_no_driver():
    listing = subprocess.run(["ldd", LIBRARY], capture_output=True, text=True, check=True).stdout
    assert not [name for name in ("libcuda", "libnvidia", "libcupti", "GL", "libpython") if name in listing]


@pytest.mark.parametrize("folder", ["moved", "with a space"])
def test_an_installation_can_be_moved(tmp_path, folder):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", tmp_path / "prefix"], check=True, capture_output=True)
    moved = shutil.move(tmp_path / "prefix", tmp_path / folder)
    command = os.path.join(moved, "bin/gpuleak")
    assert subprocess.check_output([command, "library"], text=True) == f"{moved}/lib/libgpuleak.so\n"
    assert subprocess.run([command, "run", "--", LIFETIME, "leak"], cwd=tmp_path, timeout=TIMEOUT).returncode == LEAK
    assert os.path.exists(f"{moved}/include/gpuleak.h")
