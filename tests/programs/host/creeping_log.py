"""A healthy job that keeps a line of log for each step: about 0.6 MB in all."""

import time

log = []
for step in range(300):
    log.append(f"{step:2000}")  # culprit
    time.sleep(0.005)
