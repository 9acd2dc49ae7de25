"""A metrics history gains 200 small dicts per step. They live in CPython's own arenas,
which come from mmap one MiB at a time, so malloc sees only the list that holds them.

Modelled on moderngl/moderngl#647 and NVIDIA/DALI#6320 (small Python objects piling up, one per call).
"""

import os
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np


def main(leak, steps):
    rng = np.random.default_rng(0)
    weights = rng.random((64, 64))
    history = []
    for step in range(steps):
        losses = (rng.random((200, 64)) @ weights).mean(axis=1).tolist()
        if not leak:
            history.clear()
        for sample, loss in enumerate(losses):
            history.append({"step": step, "sample": sample, "loss": loss * 0.5})  # culprit
        time.sleep(0.01)
    print(f"done: {steps} steps")


if __name__ == "__main__":
    if sys.argv[1:2] not in (["leak"], ["fixed"]):
        sys.exit(f"usage: {sys.argv[0]} leak|fixed [steps]")
    main(sys.argv[1] == "leak", int(sys.argv[2]) if len(sys.argv) > 2 else 300)
