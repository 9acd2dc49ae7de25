"""Times `gpuleak report` on more and more ranks' traces, and prints its peak memory and its rows of text.

Each rank is a real process, recorded by the library alone. Every rank leaks, and one in 256 leaks four times more.
"""

import argparse
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path(os.environ.get("GPULEAK_BUILD", Path(__file__).resolve().parents[2] / "build")).resolve()
GPULEAK = BUILD / "bin/gpuleak"
LEAK = 23
RANKS_AT_ONCE = 24
LOST_BYTES = [str((128 if rank == 5 else 32) << 10) for rank in range(256)]


def record(folder, ranks):
    def launch(rank):
        env = {"LD_PRELOAD": BUILD / "lib/libgpuleak.so", "GPULEAK_OUTPUT": folder, "RANK": str(rank)}
        subprocess.run([BUILD / "tests/programs/rank", "RANK", *LOST_BYTES], env=env, check=True)

    with ThreadPoolExecutor(RANKS_AT_ONCE) as pool:
        list(pool.map(launch, ranks))


def report(folder):
    """Returns the seconds that it took, its resource usage and its text."""
    began = time.monotonic()
    with subprocess.Popen(
        [GPULEAK, "report", folder], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as job:
        text = job.stdout.read()
        _, status, usage = os.wait4(job.pid, 0)
    assert os.waitstatus_to_exitcode(status) == LEAK, text
    return time.monotonic() - began, usage, text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[64, 256, 1024], metavar="RANKS")
    counts = sorted(parser.parse_args().counts)
    print("ranks  seconds  CPU seconds  peak MiB  rows")
    with tempfile.TemporaryDirectory() as folder:
        for recorded, count in zip([0, *counts], counts):
            record(folder, range(recorded, count))
            seconds, usage, text = min((report(folder) for _ in range(3)), key=lambda result: result[0])
            cpu, rows = usage.ru_utime + usage.ru_stime, len(text.splitlines())
            print(f"{count:5}  {seconds:7.2f}  {cpu:11.2f}  {usage.ru_maxrss / 1024:8.0f}  {rows:4}", flush=True)
    print(f"\n{text}", end="")


if __name__ == "__main__":
    main()
