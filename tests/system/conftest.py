import tempfile

import pytest
from harness import Tracer
from terminal import Terminal


@pytest.fixture
def gpuleak(tmp_path):
    return Tracer(tmp_path)


@pytest.fixture
def terminal():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is too long for a socket's name
        terminal = Terminal(f"{folder}/tmux")
        yield terminal
        terminal.tmux("kill-server")
