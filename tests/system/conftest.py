import tempfile

import pytest
from harness import Tracer
from terminal import Terminal


def pytest_configure(config):
    config.addinivalue_line("markers", "virtual_clock: the gpuleak fixture runs its jobs on the clock of tests/clock")


@pytest.fixture
def gpuleak(request, tmp_path):
    return Tracer(tmp_path, virtual_clock=request.node.get_closest_marker("virtual_clock") is not None)


@pytest.fixture
def terminal():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is too long for a socket's name
        terminal = Terminal(f"{folder}/tmux")
        yield terminal
        terminal.tmux("kill-server")
