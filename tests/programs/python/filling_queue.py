"""filling_queue.py MODULE CLASS: fills three quarters of a queue that has a limit, in a few milliseconds."""

import importlib
import sys


def main():
    frames = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])(maxsize=400)
    for number in range(300):
        frames.put_nowait((number, bytearray(256 << 10)))


main()
