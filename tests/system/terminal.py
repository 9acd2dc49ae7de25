"""A real terminal."""

import subprocess

from harness import TIMEOUT, wait_until


class Terminal:
    """A tmux server of its own, with one window."""

    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=TIMEOUT).stdout

    def start(self, *command):
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", *command)

    def type(self, line):
        self.tmux("send-keys", "-l", line + "\n")

    def showing(self, *texts):
        def screen_if_ready():
            screen = self.tmux("capture-pane", "-p")
            return all(text in screen for text in texts) and screen

        return wait_until(screen_if_ready)

    def is_restored(self):
        return self.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"
