"""The leak that each Python hazard plants once it is past its hazard, to show that it is still being traced."""

import mmap
import time

kept = []


def plant_leak():
    for _ in range(60):
        kept.append(mmap.mmap(-1, 1 << 20))  # culprit
        time.sleep(0.002)
