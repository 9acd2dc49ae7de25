"""The `gpuleak` command, which is the bundled program."""

from __future__ import annotations

import os
import shutil
import signal
import sys
from pathlib import Path


def program() -> str:
    """The bundled program, or the one on PATH when this package is used from a checkout."""
    bundled = Path(__file__).parent / "bin/gpuleak"
    found = str(bundled) if bundled.exists() else shutil.which("gpuleak")
    if found is None:
        raise FileNotFoundError("the gpuleak program is neither in this package nor on PATH")
    return found


def main() -> None:
    # Python ignores these, and the traced command would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    path = program()
    os.execv(path, [path, *sys.argv[1:]])


if __name__ == "__main__":
    main()
