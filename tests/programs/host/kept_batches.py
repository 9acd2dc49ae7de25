"""kept_batches.py leak|fixed: keeps half a megabyte of small objects in each step."""

import sys
import time

kept = []
for step in range(200):
    batch = [bytes([step]) * 1000 + b"x" for _ in range(500)]  # culprit
    if sys.argv[1] == "leak":
        kept.append(batch)
    time.sleep(0.005)
