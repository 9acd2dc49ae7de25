"""The `gpuleak` command, which is the bundled program."""

from __future__ import annotations

import os
import signal
import sys

from gpuleak._library import program


def main() -> None:
    # Python ignores these, and the traced command would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    path = program()
    os.execv(path, [path, *sys.argv[1:]])


if __name__ == "__main__":
    main()
