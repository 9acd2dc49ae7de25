"""Forked workers only read a list of Python objects, but each read writes a reference count and
copies the page. Private memory grows with no allocation at all, and RSS stays flat.

Growth stops once a worker has read the whole data set, which is sized to last for the run.
Fixed mode keeps the records in one numpy array. The marked line makes the objects whose pages
get copied. Modelled on pytorch/pytorch#13246, #20433 and #5902.
"""

import multiprocessing
import os
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

WORKERS, BATCH, RECORD = 2, 1000, 400


def work(records, steps):
    total = 0
    for step in range(steps):
        for index in range(step * BATCH, (step + 1) * BATCH):
            total += len(records[index])
        time.sleep(0.025)
    assert total == steps * BATCH * RECORD


def main(leak, steps):
    records = [b"%0*d" % (RECORD, index) for index in range(steps * BATCH)]  # culprit
    if not leak:
        records = np.array(records)
    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=work, args=(records, steps)) for _ in range(WORKERS)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
        assert worker.exitcode == 0
    print(f"done: {steps} steps")


if __name__ == "__main__":
    if sys.argv[1:2] not in (["leak"], ["fixed"]):
        sys.exit(f"usage: {sys.argv[0]} leak|fixed [steps]")
    main(sys.argv[1] == "leak", int(sys.argv[2]) if len(sys.argv) > 2 else 120)
