"""`gpuleak watch`, driven in a real terminal."""

import shlex
import sys

import pytest
from harness import GPULEAK, LEAK, OWN_FAILURE, SOURCES, wait_until
from scenarios import driver, scenario, serve


def watch(terminal, traces):
    command = shlex.join([str(GPULEAK), "watch", "--interval", "0.1", str(traces)])
    report = '[ "$modes" = "$(stty -g)" ] && echo "status $status"'
    terminal.start("sh", "-c", f"trap : INT; modes=$(stty -g); {command}; status=$?; {report}; cat")


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_it_follows_a_server_and_leaves_it_running(gpuleak, terminal, key):
    with gpuleak.running(*scenario("server"), env=driver()) as (server, traces):
        serve(server, 1)
        watch(terminal, traces)
        assert "thread_growth" not in terminal.showing("Meters", "q quits")
        serve(server, 100)
        screen = terminal.showing("LEAK so far", "thread_growth", "518 MiB", "Fastest growing")
        assert screen.startswith("LEAK so far")

        terminal.tmux("resize-window", "-x", "40", "-y", "10")
        wait_until(lambda: terminal.showing("q quits").startswith("LEAK so far"))
        terminal.tmux("send-keys", key)
        terminal.showing(f"status {LEAK}")
        assert terminal.is_restored()
        assert serve(server, 1) == 0


def test_it_waits_for_a_job_and_ends_with_it(gpuleak, terminal, tmp_path):
    (tmp_path / "traces").mkdir()
    watch(terminal, tmp_path / "traces")
    terminal.showing("Waiting for a trace")
    assert gpuleak.invoke("run", "-o", "traces", "--", *scenario("loop"), env=driver()).returncode == 0
    terminal.showing("CLEAN", "status 0")
    assert terminal.is_restored()


def test_it_shows_the_holder(gpuleak, terminal):
    watch(terminal, gpuleak.run(sys.executable, SOURCES / "holders/reasons.py", "global").traces)
    terminal.showing("reasons.audit", f"status {LEAK}")


def test_a_missing_folder_is_refused(gpuleak):
    done = gpuleak.invoke("watch", "nowhere")
    assert done.returncode == OWN_FAILURE
    assert "nowhere is not a folder" in done.stderr


def test_it_serves_from_the_background_of_a_shell(terminal, tmp_path):
    terminal.start("bash", "-mc", f"{GPULEAK} watch {tmp_path} --listen 0 & read; kill %1; wait; echo over; cat")
    terminal.showing("serving http", "INCONCLUSIVE so far")
    terminal.tmux("send-keys", "Enter")
    terminal.showing("over")
