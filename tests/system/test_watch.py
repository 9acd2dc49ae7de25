"""`gpuleak watch`, driven in a real terminal."""

import shlex
import subprocess
import tempfile

import pytest
from harness import GPULEAK, LEAK, OWN_FAILURE, TIMEOUT, wait_until
from scenarios import driver, scenario, serve


class Terminal:
    """A tmux server of its own, with one window."""

    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=TIMEOUT).stdout

    def watch(self, traces):
        watch = shlex.join([str(GPULEAK), "watch", "--interval", "0.1", str(traces)])
        report = '[ "$modes" = "$(stty -g)" ] && echo "status $status"'
        script = f"trap : INT; modes=$(stty -g); {watch}; status=$?; {report}; cat"
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script)

    def showing(self, *texts):
        def screen_if_ready():
            screen = self.tmux("capture-pane", "-p")
            return all(text in screen for text in texts) and screen

        return wait_until(screen_if_ready)

    def is_restored(self):
        return self.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


@pytest.fixture
def terminal():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is too long for a socket's name
        terminal = Terminal(f"{folder}/tmux")
        yield terminal
        terminal.tmux("kill-server")


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_it_follows_a_server_and_leaves_it_running(gpuleak, terminal, key):
    with gpuleak.running(*scenario("server"), env=driver()) as (server, traces):
        serve(server, 1)
        terminal.watch(traces)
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
    terminal.watch(tmp_path / "traces")
    terminal.showing("Waiting for a trace")
    assert gpuleak.invoke("run", "-o", "traces", "--", *scenario("loop"), env=driver()).returncode == 0
    terminal.showing("CLEAN", "status 0")
    assert terminal.is_restored()


def test_a_missing_folder_is_refused(gpuleak):
    done = gpuleak.invoke("watch", "nowhere")
    assert done.returncode == OWN_FAILURE
    assert "nowhere is not a folder" in done.stderr
